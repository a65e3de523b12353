"""Printing a live run's or job's timeline until it ends."""

import asyncio

from runtally.drivers.reading import Source
from runtally.drivers.replay import follow
from runtally.journal import BadInput
from runtally.projections.costs import Rates
from runtally.projections.replay import TimelineFilter
from runtally.tools.views.progress import Progress


def tail(source: Source, rates: Rates, wanted: TimelineFilter, *, stderr: bool) -> None:
    if source.stream.startswith("admissions/"):
        raise BadInput("A hosted run is followed with `runtally hosted status --wait`.")
    progress = Progress(rates, wanted, named=source.stream.startswith("jobs/"), stderr=stderr)

    async def watch() -> None:
        async for stream, entry in follow(source):
            progress.step(stream, entry)

    asyncio.run(watch())
    progress.finish()
