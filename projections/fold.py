"""The entries that leave a fold incomplete."""

from runtally.journal import FORMAT, Entry, Problem
from runtally.journal.events import LossRecorded, StreamOpened, UnknownEvent

CAUSES = ("damaged", "unknown", "lost")


def omission(entry: Entry) -> tuple[str, int] | None:
    """Why this entry makes whatever is folded from its stream incomplete, and by how many lines."""
    if isinstance(entry, Problem):
        return ("damaged", 1) if entry.is_damage else None
    if isinstance(entry, LossRecorded):
        return "lost", entry.lines
    later_format = isinstance(entry, StreamOpened) and entry.format > FORMAT
    return ("unknown", 1) if later_format or isinstance(entry, UnknownEvent) else None
