"""Playtests: a controller plays a web game, and every step goes to the journal."""

from runtally.drivers.play._job import play
from runtally.drivers.play._options import Options

__all__ = ["Options", "play"]
