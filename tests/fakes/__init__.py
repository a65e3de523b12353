"""Stand-ins at the edge: loopback servers and a disk. Never a mock of our own code."""
