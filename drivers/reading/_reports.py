"""Reading the report on a run or a job."""

from runtally.drivers.reading._sources import Source, job_start, runs_of
from runtally.projections._play._report import Report, report
from runtally.projections._prices import Rates


def read_report(source: Source, rates: Rates) -> Report:
    job = job_start(source)
    streams = {run.stream: list(run.scan()) for run in runs_of(source)}
    return report(source.id, streams, rates, job.run_ids if job else ())
