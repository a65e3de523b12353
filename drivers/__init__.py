"""The outside world, one subpackage each. Drivers append to the journal and never print."""
