"""Journalling the model calls of any Python program."""

from runtally.drivers.capture._run import Run, record

__all__ = ["Run", "record"]
