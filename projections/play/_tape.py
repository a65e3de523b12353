"""Tape, for small first impressions, and the punch list that the best of them become."""

import re
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256

from msgspec import Struct

from runtally.journal import Entry
from runtally.journal.events import NoteAdded, NoteMoved

LONG_SENTENCE_WORDS = 25
_SECOND_PROBLEM = re.compile(r";|\b(also|and then|as well|plus)\b|[.!?]\s+\S", re.IGNORECASE)


class TapeItem(Struct):
    """A tape note's id starts with `t`. A punch-list item's starts with `p`; it has a source."""

    id: str
    text: str
    at: datetime
    status: str = "open"
    source: str | None = None
    promoted_to: str | None = None


def tape_items(entries: Iterable[Entry]) -> dict[str, TapeItem]:
    found: dict[str, TapeItem] = {}
    for entry in entries:
        if isinstance(entry, NoteAdded):
            key = note_id(entry.text)
            found.setdefault(key, TapeItem(key, entry.text, entry.at))
        elif isinstance(entry, NoteMoved) and (item := found.get(entry.item_id)):
            item.status = "dropped" if entry.to == "dropped" else "done"
            if entry.to == "promoted":
                item.promoted_to = punch_id = f"p{item.id[1:]}"
                found.setdefault(punch_id, TapeItem(punch_id, item.text, entry.at, source=item.id))
    return found


def note_id(text: str) -> str:
    """The same words are the same note, whatever their case and spacing."""
    return "t" + sha256(" ".join(text.casefold().split()).encode()).hexdigest()[:8]


def note_hints(text: str) -> list[str]:
    found = []
    if any(len(sentence.split()) > LONG_SENTENCE_WORDS for sentence in re.split(r"[.!?]", text)):
        found.append("That is a long sentence; a shorter one is easier to act on.")
    if _SECOND_PROBLEM.search(text):
        found.append("That may be two problems; one note for each can be closed on its own.")
    return found
