"""A game's tape, which is its list of notes: adding items and closing them."""

import re
from typing import Literal

from runtally.journal import NOTES, BadInput, Journal
from runtally.journal.events import NoteAdded, NoteMoved
from runtally.projections.play import TapeItem, note_id, tape_items


class Tape:
    def __init__(self, journal: Journal, game: str) -> None:
        name = "-".join(re.findall(r"[\w.-]+", game))
        self._journal, self._stream = journal, NOTES.stream(name)

    def items(self) -> dict[str, TapeItem]:
        exists = self._journal.path(self._stream).exists()
        return tape_items(self._journal.read(self._stream) if exists else ())

    def add(self, text: str) -> tuple[TapeItem, bool]:
        """The item, and whether it is new."""
        text = self._journal.scrub(text.strip())
        if not text:
            raise BadInput('A note needs some words, as in: runtally tape "The door sticks".')
        if known := self.items().get(note_id(text)):
            return known, False
        with self._journal.writer(self._stream) as writer:
            stored = writer.append(NoteAdded(text=text))
        return self.items()[note_id(stored.text)], True

    def move(self, wanted: str, to: Literal["done", "dropped", "promoted"]) -> TapeItem:
        """Close an item. For a promotion, return the punch-list item that it opened."""
        matching = [item for key, item in self.items().items() if wanted and key.startswith(wanted)]
        if len(matching) != 1:
            found = "More than one item starts" if matching else "No item starts"
            raise BadInput(
                f"{found} with {wanted!r}. `runtally tape list --status all` gives the ids."
            )
        item = matching[0]
        if to == "promoted" and item.source:
            raise BadInput(f"{item.id} is already on the punch list.")
        already_moved = item.promoted_to if to == "promoted" else item.status == to
        if not already_moved:
            with self._journal.writer(self._stream) as writer:
                writer.append(NoteMoved(item_id=item.id, to=to))
        items = self.items()
        moved = items[item.id]
        return items[moved.promoted_to] if to == "promoted" and moved.promoted_to else moved
