"""Keeping a game that never stops complaining from filling the journal."""

from collections import Counter
from typing import TypeVar

from runtally.journal.events import Event, NoteAdded

E = TypeVar("E", bound=Event)

MAX_NOTES = 25  # from each source


class Quota:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def admit(self, event: E, kind: str, most: int) -> E | NoteAdded | None:
        """What to journal: the event, or past the `most` of its kind, one note that says so."""
        self._counts[kind] += 1
        if self._counts[kind] == most + 1:
            text = f"There were more than {most} {kind}; the rest are not listed."
            return NoteAdded(text=text, source="driver")
        return event if self._counts[kind] <= most else None
