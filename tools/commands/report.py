import click

from runtally.drivers.reading import Source, find, job_of, read_report, run_start, sources
from runtally.journal import JOBS, RUNS, BadInput, Journal
from runtally.journal.events import Severity
from runtally.projections.costs import Rates
from runtally.tools import options
from runtally.tools.output import Result, exit_if, warn_of_damage
from runtally.tools.paths import shortest
from runtally.tools.views.markdown import report_markdown


@click.command("report")
@click.argument("run", required=False)
@options.fail_on
@options.rates
@options.journal_and_json
def command(run: str | None, fail_on: Severity | None, rates: Rates, journal: Journal) -> Result:
    """Print a playtest's findings, as Markdown or JSON.

    RUN is a run or a job. By default it is the latest playtest, or the job that it was part of.
    """
    source = find(journal, run, (RUNS, JOBS)) if run else job_of(_latest_playtest(journal))
    if not _may_be_playtest(source):
        raise BadInput(f"{source.id} is not a playtest. See `runtally replay {source.id}`.")
    view, entries = read_report(source, rates)
    damaged = warn_of_damage(entries)
    evidence = shortest(source.journal.root / "evidence")
    status = exit_if(damaged=damaged, no=fail_on and view.fails(fail_on))
    return Result(view, lambda: print(report_markdown(view, evidence), end=""), status)


def _latest_playtest(journal: Journal) -> Source:
    if _may_be_playtest(latest := find(journal, "latest")):
        return latest
    starts = ((run_start(source), source) for source in sources(journal, RUNS))
    played = {start.at: source for start, source in starts if start and start.kind == "play"}
    if not played:
        raise BadInput(f"{journal.root} holds no playtest. See `runtally runs`.", code="no_runs")
    return played[max(played)]


def _may_be_playtest(source: Source) -> bool:
    """A job has no start of this kind, and a damaged run may have lost it. This reads
    only as far as the start."""
    start = run_start(source)
    return start is None or start.kind == "play"
