import click

from runtally.drivers.reading._reports import read_report
from runtally.drivers.reading._sources import find, job_of, runs_of
from runtally.journal import Journal
from runtally.journal.events._runs import Severity
from runtally.projections._prices import Rates
from runtally.tools import _options as options
from runtally.tools import _play_options as shared
from runtally.tools._output import Exit, damage_status, emit_json, fields
from runtally.tools._paths import shortest
from runtally.tools._render._markdown import report_markdown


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

    RUN is a run or a job. By default it is the latest run, or the job that it was part of.
    """
    source = find(journal, run, ("runs", "jobs")) if run else job_of(find(journal, "latest"))
    view = read_report(source, rates)
    status = damage_status(entry for run in runs_of(source) for entry in run.scan())
    if not status and fail_on and view.fails(fail_on):
        status = Exit.NO
    if as_json:
        emit_json({"ok": not status, **fields(view)})
    else:
        print(report_markdown(view, shortest(source.journal.root / "evidence")), end="")
    return status
