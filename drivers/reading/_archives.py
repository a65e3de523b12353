"""What has left the journal for a pack, so that an answer can say what it leaves out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from runtally.drivers.reading._sources import Source, source_in
from runtally.journal import ARCHIVES, RUNS, BadInput, Journal
from runtally.journal.events import ArchivedCalls, PeriodArchived, StreamArchived
from runtally.projections.audit import sealed
from runtally.projections.costs import any_archived
from runtally.projections.runs import split_part
from runtally.projections.wording import counted


class Archive(NamedTuple):
    """`gone` leaves out the streams that were put back, or that a later archive took again."""

    record: PeriodArchived
    gone: list[StreamArchived]


def archives(journal: Journal) -> list[Archive]:
    """The latest comes first."""
    names, found = journal.streams(ARCHIVES), []
    accounted_for = set(journal.streams(RUNS) if names else ())
    for name in reversed(names):
        with suppress(BadInput):  # Whatever reads every stream reports this one.
            record = sealed(source_in(journal, name).scan())
            if record and isinstance(record.event, PeriodArchived):
                parts = (part for part in record.parts if isinstance(part, StreamArchived))
                gone = [part for part in parts if part.head.stream not in accounted_for]
                found.append(Archive(record.event, gone))
                accounted_for.update(each.head.stream for each in gone)
    return found


def archived_calls(journal: Journal, runs: Sequence[Source] = ()) -> list[ArchivedCalls]:
    """With `runs`, only what has left of those, as the early parts of a long run may."""
    return [calls for archive in archives(journal) for calls in _calls(archive, runs)]


def _calls(archive: Archive, runs: Sequence[Source]) -> Iterator[ArchivedCalls]:
    named = {split_part(run.stream)[0] for run in runs}
    for each in archive.gone:
        if not runs or split_part(each.head.stream)[0] in named:
            yield from each.calls


def archived_words(
    journal: Journal, matters: Callable[[ArchivedCalls], bool], runs: Sequence[Source] = ()
) -> Iterator[str]:
    """A sentence for each pack that holds such calls."""
    for archive in archives(journal):
        if calls := list(filter(matters, _calls(archive, runs))):
            count = counted(sum(each.dispatches for each in calls), "call")
            first, last = min(c.first_day for c in calls), max(c.last_day for c in calls)
            days = first if first == last else f"{first} to {last}"
            yield f"The journal no longer has {count} of {days}, archived in {archive.record.pack}."


def archived_between(
    journal: Journal, first: date, last: date, runs: Sequence[Source] = ()
) -> list[str]:
    return list(archived_words(journal, lambda calls: any_archived([calls], first, last), runs))
