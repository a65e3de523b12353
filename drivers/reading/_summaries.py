"""Folding many streams: the status and the tally of each, going on from the last time."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from runtally.drivers.reading._cache import Answers, Kept
from runtally.drivers.reading._seen import Look, Seen, look_at
from runtally.drivers.reading._sources import Source, job_start, runs_of
from runtally.drivers.reading._spans import END, Until, read_on
from runtally.drivers.reading._workers import each_in_spans
from runtally.drivers.system import is_alive
from runtally.journal import ADMISSIONS, Entry, Head, Journal
from runtally.journal.events import StreamHead
from runtally.projections.costs import ByRequest, Rates
from runtally.projections.play import Report, report
from runtally.projections.runs import RunStatus, as_of
from runtally.projections.summary import FoldState, Recipe, StreamSummary, SummaryFold, sum_span

# A shorter stream is read again more quickly than its state is stored.
MIN_RESUMED_BYTES = 256 << 10


class _Job(NamedTuple):
    """`seen` is the file just before it is read, if its answer is to be kept."""

    source: Source
    seen: Seen | None = None
    before: Kept | None = None

    def size(self) -> int:
        if self.seen is None:
            return self.source.size()
        return self.seen.size - (self.before.seen.size if self.before else 0)


def summarize(
    streams: Sequence[Source],
    rates: Rates,
    *,
    by_request: ByRequest | None = None,
    cache_in: Journal | None = None,
    scheduler: str | None = None,
) -> list[StreamSummary]:
    work, decode = partial(_fold, Recipe(rates, by_request)), msgpack.Decoder(StreamSummary).decode
    if cache_in is None or scheduler or any(source.remote or source.by_path for source in streams):
        return [
            decode(answer) for answer, _ in each_in_spans(work, list(map(_Job, streams)), scheduler)
        ]
    cache = Answers(cache_in, msgpack.encode((rates.own, by_request)))
    kept = cache.load([source.stream for source in streams])
    looks = [Look(s.path, kept[s.stream].seen if s.stream in kept else None) for s in streams]
    answers, jobs, new = {}, [], {}
    for source, (seen, goes_on) in zip(streams, look_at(looks), strict=True):
        before = kept[source.stream] if goes_on else None
        if before and before.seen == seen:
            answers[source] = before.answer
        else:
            jobs.append(_Job(source, seen, before if before and before.state else None))
    for job, (answer, keep) in zip(jobs, each_in_spans(work, jobs), strict=True):
        answers[job.source] = answer
        if keep:
            new[job.source.stream] = keep
    if new:
        cache.save(new)
    return [decode(answers[source]) for source in streams]


def fold_on(
    source: Source, head: Head, fold: SummaryFold, until: Until = END, *, spread: bool = False
) -> None:
    work = partial(sum_span, source.stream, fold.recipe)
    read_on(source, head, fold.step, work, fold.join, until=until, spread=spread)


def _fold(recipe: Recipe, spread: bool, job: _Job) -> tuple[bytes, Kept | None]:
    """Packed, as it will cross to another process or go to the cache."""
    source, seen, before = job
    head, state = Head(), None
    if before and before.state:
        head, state = msgpack.decode(before.state, type=tuple[Head, FoldState])
    fold = SummaryFold(source.stream, recipe, state)
    fold_on(source, head, fold, Until(offset=seen.size) if seen else END, spread=spread)
    reached = StreamHead(stream=source.stream, seq=head.seq, hash=head.hash.decode())
    answer = msgpack.encode(replace(fold.view(), head=reached))
    if seen is None:
        return answer, None
    at_the_end = head.offset == seen.size and head.ends_line
    if not at_the_end and source.size() != seen.size:  # What was read is not what was hashed.
        return answer, None
    resumable = (
        at_the_end and seen.size >= MIN_RESUMED_BYTES and not ADMISSIONS.holds(source.stream)
    )
    return answer, Kept(seen, answer, msgpack.encode((head, fold.state())) if resumable else None)


def read_report(source: Source, rates: Rates) -> tuple[Report, list[Entry]]:
    """With the entries that it was made from."""
    job = job_start(source)
    streams = {run.stream: list(run.scan()) for run in runs_of(source)}
    made = report(source.id, streams, rates, job.run_ids if job else ())
    return made, [entry for entries in streams.values() for entry in entries]


def as_of_now(run: RunStatus) -> RunStatus:
    if run.state != "open":
        return run
    return as_of(run, datetime.now(UTC), runner_alive=is_alive(run.runner))
