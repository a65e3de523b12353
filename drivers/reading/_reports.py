"""Reading the report on a run or a job."""

from runtally.drivers.reading._sources import Source, job_start, runs_of
from runtally.journal import Entry
from runtally.projections.costs import Rates
from runtally.projections.play import Report, report


def read_report(source: Source, rates: Rates) -> tuple[Report, list[Entry]]:
    """With the entries that it was made from."""
    job = job_start(source)
    streams = {run.stream: list(run.scan()) for run in runs_of(source)}
    made = report(source.id, streams, rates, job.run_ids if job else ())
    return made, [entry for entries in streams.values() for entry in entries]
