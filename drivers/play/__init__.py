"""Playtests: a controller plays a game, and every step goes to the journal."""

from runtally.drivers.play._config import Config, check
from runtally.drivers.play._loop import JournalledGame
from runtally.drivers.play._options import GAME_DRIVERS, NAMED_DRIVERS, Options, Settings
from runtally.drivers.play._plan import (
    DEFAULT_MINUTES,
    DEFAULT_PARALLEL,
    DEFAULT_STEPS,
    Estimate,
    Plan,
    RunSpec,
    estimate,
    make_plan,
)
from runtally.drivers.play._reclaim import reclaim
from runtally.drivers.play._reproduce import find_original
from runtally.drivers.play._run import play, play_now, play_plan

__all__ = ["Options", "play"]
