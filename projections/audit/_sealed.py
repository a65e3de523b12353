"""A close and an archive are each a stream of parts, which one last event seals."""

from collections.abc import Iterable
from typing import NamedTuple

from runtally.journal import Entry
from runtally.journal.events import (
    ClosePrepared,
    PeriodArchived,
    PeriodClosed,
    StreamArchived,
    StreamHead,
)


class Sealed(NamedTuple):
    event: PeriodClosed | PeriodArchived
    parts: list[ClosePrepared | StreamArchived]

    @property
    def heads(self) -> list[StreamHead]:
        """Those that the record vouches for."""
        cited = (p.heads if isinstance(p, ClosePrepared) else [p.head] for p in self.parts)
        return [head for heads in cited for head in heads]


def sealed(entries: Iterable[Entry]) -> Sealed | None:
    """Reads no further than the seal, and leaves out the parts of an attempt that failed."""
    parts = []
    for entry in entries:
        if isinstance(entry, ClosePrepared | StreamArchived):
            parts.append(entry)
        elif isinstance(entry, PeriodClosed | PeriodArchived):
            return Sealed(entry, [part for part in parts if part.seq >= entry.seq - entry.parts])
    return None
