"""What the journal means: pure folds that read no file, clock, environment or network."""
