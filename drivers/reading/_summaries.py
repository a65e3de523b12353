"""Folding many streams: the status and the tally of each."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import msgspec
from msgspec import Struct

from runtally.drivers.reading._cache import through_cache
from runtally.drivers.reading._sources import Source, job_start, runs_of
from runtally.drivers.reading._workers import each_stream
from runtally.drivers.system import is_alive
from runtally.journal import Entry, Journal
from runtally.projections.costs import Priced, Rates, Tally, TallyFold
from runtally.projections.fold import fold
from runtally.projections.play import Report, report
from runtally.projections.runs import RunFold, RunStatus, as_of


class StreamSummary(Struct):
    run: RunStatus
    tally: Tally


def summarize(
    streams: Sequence[Source],
    rates: Rates,
    *,
    cache_in: Journal | None = None,
    scheduler: str | None = None,
) -> list[StreamSummary]:
    work = partial(each_stream, partial(_fold, rates), scheduler=scheduler)
    if cache_in is None or scheduler or any(source.remote or source.by_path for source in streams):
        packed = work(streams)
    else:
        packed = through_cache(cache_in, streams, msgspec.msgpack.encode(rates.own), work)
    return list(map(msgspec.msgpack.Decoder(StreamSummary).decode, packed))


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


def _fold(rates: Rates, source: Source) -> bytes:
    """Packed, as it will cross to another process or go to the cache."""
    run = RunFold(source.stream)
    tally = fold(source.scan(), Priced(rates, TallyFold(source.stream)), run)
    return msgspec.msgpack.encode(StreamSummary(run.view(), tally))
