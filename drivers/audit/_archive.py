"""Letting the runs of a closed period leave the journal, once a pack holds them."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct

from runtally.drivers.audit._close import closes, stored_close
from runtally.drivers.audit._pack import holds_runs
from runtally.drivers.audit._sealing import append_attested
from runtally.drivers.proof import Attester, Seal, attest_later, seals
from runtally.drivers.reading import Source, as_of_now, discard_cache, source_in, sources, summarize
from runtally.drivers.system import new_run_id
from runtally.journal import ARCHIVES, IMPORT_LOCK, RUNS, DamagedJournal, Disk, Journal
from runtally.journal.events import ArchivedCalls, Coverage, PeriodArchived, StreamArchived
from runtally.projections import audit
from runtally.projections.costs import FREE, RULES, Catalogue, Tally
from runtally.projections.providers import SIMULATED
from runtally.projections.records import ids_to_remember
from runtally.projections.summary import StreamSummary

_NO_BILL = ("subscription", SIMULATED.vendor)


class Archived(Struct):
    """`stayed` counts, by the reason, the runs that have calls of the period and did not leave."""

    record: str | None
    streams: int
    dispatches: int
    stayed: dict[str, int]


def archive(
    journal: Journal,
    close: audit.Close,
    pack: Path,
    catalogue: Catalogue,
    by: Attester,
    on_wait: Callable[[], object] | None = None,
) -> Archived:
    """The pack must have been checked. It is on disk, and then the record, before anything goes."""
    inputs = stored_close(journal, close.name).inputs
    covers = [cover for each in closes(journal) for cover in each.inputs.bill.covers]
    with journal.lock(IMPORT_LOCK, on_wait=on_wait):
        runs = sources(journal, RUNS)
        every = [*runs, *(s for s in sources(journal) if not RUNS.holds(s.stream))]
        sizes = [source.size() for source in runs]
        summaries = summarize(every, inputs.rates(catalogue))
        choice = _Choice(journal, inputs, close.closed.last_day, covers, summaries)
        leaving, stayed = list[tuple[Source, int, StreamSummary]](), Counter[str]()
        for source, size, summary in zip(runs, sizes, summaries, strict=False):
            if not (why := choice.why_stay(summary)):
                leaving.append((source, size, summary))
            elif any(close.closed.first_day <= d <= choice.last_day for d in _days(summary.tally)):
                stayed[why] += 1
        if not leaving:
            return Archived(None, 0, 0, stayed)

        _sync(pack)
        parts = [
            StreamArchived(head=s.head, calls=tuple(_calls(s.tally)), ids=_keep_ids(journal, src))
            for src, _, s in leaving
            if s.head
        ]
        last = PeriodArchived(
            close=close.name,
            parts=len(parts),
            pack=pack.name,
            pack_sha256=journal.file_sha256(pack),
        )
        stream = ARCHIVES.stream(new_run_id())
        with journal.writer(stream) as writer:
            writer.extend(parts)
            append_attested(journal, stream, writer, last, by)
        for source, size, _ in leaving:
            journal.remove(source.stream, size)
        discard_cache(journal)  # SQLite would keep the room that those calls took.
    return _counted(stream, parts, stayed)


def record_of(journal: Journal, name: str, pack: Path) -> Seal | None:
    """The record of archiving that close in this very file."""
    digest = journal.file_sha256(pack) if pack.is_file() else None
    for seal in seals(journal, ARCHIVES):
        event = seal.event
        if isinstance(event, PeriodArchived) and (event.close, event.pack_sha256) == (name, digest):
            return seal
    return None


def archive_again(
    journal: Journal,
    name: str,
    record: Seal,
    pack: Path,
    by: Attester,
    on_wait: Callable[[], object] | None = None,
) -> Archived:
    """Do what a crash or an undo left to do. Any writer can make a record, so it is checked."""
    stream = record.head.stream
    heads = {head for each in closes(journal, name) for head in each.inputs.heads}
    if not set(record.heads) <= heads or not holds_runs(journal, name, pack, record.heads):
        raise DamagedJournal(f"{pack} lacks runs that {stream} says are in it. Nothing was done.")
    parts = [event for event in journal.read(stream) if isinstance(event, StreamArchived)]
    with journal.lock(IMPORT_LOCK, on_wait=on_wait):
        _sync(pack)
        attest_later(journal, stream, by)
        for head in record.heads:
            if journal.path(head.stream).exists() and not _has_original(journal, head.stream):
                size = source_in(journal, head.stream).size()
                if journal.head(head.stream) == head:
                    journal.remove(head.stream, size)
        discard_cache(journal)
    gone = [part for part in parts if not journal.path(part.head.stream).exists()]
    stayed = len(parts) - len(gone)
    return _counted(stream, gone, {"changed": stayed} if stayed else {})


def _counted(record: str, gone: Sequence[StreamArchived], stayed: dict[str, int]) -> Archived:
    dispatches = sum(calls.dispatches for part in gone for calls in part.calls)
    return Archived(record, len(gone), dispatches, stayed)


def _has_original(journal: Journal, stream: str) -> bool:
    """A pack has only the salvaged copy, and the lost lines may yet be mended from the original."""
    return any(path.exists() for path in journal.files(stream)[:-1])


class _Choice:
    def __init__(
        self,
        journal: Journal,
        inputs: audit.CloseInputs,
        last_day: date,
        covers: Sequence[Coverage],
        summaries: Sequence[StreamSummary],
    ) -> None:
        self._heads, self.last_day, self._covers = set(inputs.heads), last_day, covers
        self._journal, self._by_request = journal, inputs.bill.scope().by_request
        self._hosted = {name for each in summaries for name in each.tally.hosts_streams}

    def why_stay(self, summary: StreamSummary) -> str | None:
        run, tally, today = as_of_now(summary.run), summary.tally, datetime.now(UTC).date()
        last = max(_days(tally), default=run.last_at.date() if run.last_at else date.max)
        reasons = {
            "changed": summary.head not in self._heads or tally.left_out["damaged"],
            "running": run.may_go_on,
            "later_calls": last > self.last_day,
            "not_closed": self._unbilled(tally),
            # The next bill may list such a request under its own first day.
            "next_bill": self._by_request and last == self.last_day,
            "budgets": run.kind == "capture" and last >= today.replace(day=1),
            "salvaged": _has_original(self._journal, tally.stream),
            "job": run.job_id or tally.stream in self._hosted,
        }
        return next((why for why, holds in reasons.items() if holds), None)

    def _unbilled(self, tally: Tally) -> bool:
        return any(
            not audit.covering(self._covers, biller, row.day)
            for row, sums in tally.rows.items()
            if sums.usd and row.kind not in FREE
            if (biller := RULES.biller(row.engine, row.billing, self._covers)) not in _NO_BILL
        )


def _days(tally: Tally) -> set[date]:
    return {row.day for row, sums in tally.rows.items() if sums.dispatches}


def _calls(tally: Tally) -> Iterator[ArchivedCalls]:
    counts: dict[tuple[str, str | None], Counter[date]] = defaultdict(Counter)
    for row, sums in tally.rows.items():
        if sums.dispatches:
            counts[row.engine, row.billing][row.day] += sums.dispatches
    for (engine, billing), days in counts.items():
        yield ArchivedCalls(
            engine=engine,
            billing=billing,
            first_day=min(days),
            last_day=max(days),
            dispatches=days.total(),
        )


def _keep_ids(journal: Journal, source: Source) -> str | None:
    ids = ids_to_remember(source.stream, source.scan())
    text = "".join(f"{json.dumps(pair)}\n" for pair in ids.items())
    return journal.keep_evidence(text.encode(), "ids") if ids else None


def _sync(path: Path) -> None:
    disk = Disk()
    with path.open("rb") as file:
        disk.sync(file.fileno())
    disk.sync_folder(path.resolve().parent)
