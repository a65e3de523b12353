"""Reading the report on a run or a job."""

from runtally.drivers.reading._sources import Source, runs_of
from runtally.journal.events import JobStarted
from runtally.projections._play._report import Report, report
from runtally.projections._prices import Rates


def read_report(source: Source, rates: Rates) -> Report:
    entries = () if source.stream.startswith("runs/") else source.scan()
    planned = [name for e in entries if isinstance(e, JobStarted) for name in e.run_ids]
    return report(
        source.id, {run.stream: list(run.scan()) for run in runs_of(source)}, rates, planned
    )
