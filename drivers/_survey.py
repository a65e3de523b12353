"""Folding many streams: the status and the tally of each."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct

from runtally.drivers._runner import is_alive
from runtally.drivers._sources import Source
from runtally.projections._prices import Rates
from runtally.projections._runs import RunFold, RunStatus, as_of
from runtally.projections._tally import Tally, TallyFold


class Survey(Struct):
    run: RunStatus
    tally: Tally


def survey(streams: Sequence[Source], rates: Rates) -> list[Survey]:
    return [_fold(source, rates) for source in streams]


def as_of_now(run: RunStatus) -> RunStatus:
    if run.state != "open":
        return run
    return as_of(run, datetime.now(UTC), runner_alive=is_alive(run.runner))


def _fold(source: Source, rates: Rates) -> Survey:
    run, tally = RunFold(source.stream), TallyFold(source.stream, rates)
    for entry in source.scan():
        run.step(entry)
        tally.step(entry)
    return Survey(run.view(), tally.view())
