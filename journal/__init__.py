"""What happened, and keeping it: fsynced, hash-chained streams of typed events."""

from runtally.journal._errors import (
    BadInput,
    Conflict,
    DamagedJournal,
    Refused,
    RuntallyError,
    WriteFailed,
)
from runtally.journal._journal import Journal
from runtally.journal._reader import Problem

__all__ = [
    "BadInput",
    "Conflict",
    "DamagedJournal",
    "Journal",
    "Problem",
    "Refused",
    "RuntallyError",
    "WriteFailed",
]
