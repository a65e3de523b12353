"""Reading the streams that make one story, whole or as they stood at some moment."""

from datetime import UTC, datetime

from runtally.drivers._runner import is_alive
from runtally.drivers._sources import Source, runs_of
from runtally.journal import BadInput
from runtally.journal._reader import Entry, Head
from runtally.journal.events import Event, RunEnded, RunStarted
from runtally.projections._post_mortem import Chain, Recording

Cut = int | datetime | None


def recordings(source: Source, at: Cut = None) -> tuple[list[Recording], datetime]:
    """The stream and those that belong to it, and the time that they speak for."""
    first = _read(source, at)
    stamps = [entry.at for entry in first.entries if isinstance(entry, Event)]
    if at is not None and not stamps:
        raise BadInput(f"{source.id} had not started by then. Give a later --at.")
    then = stamps[-1] if isinstance(at, int) else at
    others = (_read(other, then) for other in runs_of(source) if other != source)
    return [first, *(other for other in others if other.entries)], then or datetime.now(UTC)


def _read(source: Source, at: Cut) -> Recording:
    head, entries = Head(), list[Entry]()
    seq, digest, runner = head.seq, head.hash, None
    for entry in source.scan(head):
        if isinstance(entry, Event):
            if at is not None and (entry.seq > at if isinstance(at, int) else entry.at > at):
                break
            seq, digest = head.seq, head.hash
            if isinstance(entry, RunStarted | RunEnded):
                runner = getattr(entry, "runner", None)
        entries.append(entry)
        if seq == at:
            break
    alive = is_alive(runner) if at is None else None
    return Recording(Chain(source.stream, seq, digest.decode()), entries, alive)
