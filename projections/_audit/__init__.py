"""Statements against the journal: matching, causes, reconciliations and closes."""
