import click

from runtally.drivers.reading import Source, find, job_of, read_report, run_start, runs_of, sources
from runtally.journal import BadInput, Journal
from runtally.journal.events import Severity
from runtally.projections.costs import Rates
from runtally.tools.options import general as options
from runtally.tools.options import play as shared
from runtally.tools.output import Exit, damage_status, emit_json, fields
from runtally.tools.paths import shortest
from runtally.tools.views.markdown import report_markdown


@click.command("report")
@click.argument("run", required=False)
@shared.fail_on
@options.rates_option
@options.journal_option
@options.json_option
def command(
    run: str | None, fail_on: Severity | None, rates: Rates, journal: Journal, as_json: bool
) -> Exit:
    """Print a playtest's findings, as Markdown or JSON.

    RUN is a run or a job. By default it is the latest playtest, or the job that it was part of.
    """
    source = find(journal, run, ("runs", "jobs")) if run else job_of(_latest_playtest(journal))
    if not _may_be_playtest(source):
        raise BadInput(f"{source.id} is not a playtest. See `runtally replay {source.id}`.")
    view = read_report(source, rates)
    status = damage_status(entry for run in runs_of(source) for entry in run.scan())
    if not status and fail_on and view.fails(fail_on):
        status = Exit.NO
    if as_json:
        emit_json({"ok": not status, **fields(view)})
    else:
        print(report_markdown(view, shortest(source.journal.root / "evidence")), end="")
    return status


def _latest_playtest(journal: Journal) -> Source:
    if _may_be_playtest(latest := find(journal, "latest")):
        return latest
    starts = ((run_start(source), source) for source in sources(journal, "runs"))
    played = {start.at: source for start, source in starts if start and start.kind == "play"}
    if not played:
        raise BadInput(f"{journal.root} holds no playtest. See `runtally runs`.", code="no_runs")
    return played[max(played)]


def _may_be_playtest(source: Source) -> bool:
    """A job has no start of this kind, and a damaged run may have lost it."""
    start = run_start(source)
    return start is None or start.kind == "play"
