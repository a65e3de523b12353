"""Hosted runs: what a client may pay, how its admissions stand, and what a host owes."""
