"""Reading the streams that make one story, whole or as they stood at some moment."""

from datetime import UTC, datetime

from runtally.drivers.reading import (
    Source,
    find,
    find_admission,
    present,
    read_admissions,
    source_in,
)
from runtally.drivers.system import is_alive
from runtally.journal import ADMISSIONS, JOBS, RUNS, BadInput, Entry, Head, Journal
from runtally.journal.events import Event, RunEnded, RunStarted, StreamHead
from runtally.projections.replay import Cut, Recording, belonging, is_after


def find_story(journal: Journal, wanted: str) -> Source:
    """A run, a job or an admission. An admission's stream is named by its key, and not its id."""
    if wanted.startswith("ha_"):
        return source_in(journal, find_admission(read_admissions(journal), wanted).stream)
    return find(journal, wanted, (RUNS, JOBS, ADMISSIONS))


def recordings(source: Source, at: Cut | None = None) -> tuple[list[Recording], datetime]:
    """The stream and those that belong to it, and the time that they speak for."""
    if isinstance(at, int) and JOBS.holds(source.stream):
        raise BadInput("Each run of a job numbers its own events. Give --at a time, or name a run.")
    first = _read(source, at)
    stamps = [entry.at for entry in first.entries if isinstance(entry, Event)]
    if at is not None and not stamps:
        raise BadInput(f"{source.id} had not started by then. Give a later --at.")
    then = stamps[-1] if isinstance(at, int) else at
    others = (_read(other, then) for other in present(source, belonging(first.entries)))
    return [first, *(other for other in others if other.entries)], then or datetime.now(UTC)


def _read(source: Source, at: Cut | None) -> Recording:
    head, entries = Head(), list[Entry]()
    seq, digest, runner = head.seq, head.hash, None
    for entry in source.scan(head):
        if isinstance(entry, Event):
            if at is not None and is_after(entry.seq, entry.at, at):
                break
            seq, digest = head.seq, head.hash
            if isinstance(entry, RunStarted | RunEnded):
                runner = getattr(entry, "runner", None)
        entries.append(entry)
        if seq == at:
            break
    alive = is_alive(runner) if at is None else None
    return Recording(
        StreamHead(stream=source.stream, seq=seq, hash=digest.decode()), entries, alive
    )
