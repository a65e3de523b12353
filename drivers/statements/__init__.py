"""Providers' exports, read into the lines of a bill."""
