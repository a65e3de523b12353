"""Options that several commands take, so that each is spelled and explained once."""
