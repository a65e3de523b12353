"""Post-mortems: the diagnosis, the timeline, slides and the difference of two runs."""
