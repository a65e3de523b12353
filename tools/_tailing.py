"""Printing a live run's or job's timeline until it ends."""

import asyncio

from runtally.drivers.reading._follow import follow
from runtally.drivers.reading._sources import Source
from runtally.journal import BadInput
from runtally.projections._prices import Rates
from runtally.projections._replay._timeline import Filter
from runtally.tools._render._progress import Progress


def tail(source: Source, rates: Rates, wanted: Filter, *, stderr: bool) -> None:
    if source.stream.startswith("admissions/"):
        raise BadInput("A hosted run is followed with `runtally hosted status --wait`.")
    progress = Progress(rates, wanted, named=source.stream.startswith("jobs/"), stderr=stderr)

    async def watch() -> None:
        async for stream, entry in follow(source):
            progress.step(stream, entry)

    asyncio.run(watch())
    progress.finish()
