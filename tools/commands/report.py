import click

from runtally.drivers.reading import Source, find, job_of, playtests, read_report, run_start
from runtally.journal import JOBS, RUNS, BadInput, Journal
from runtally.projections.costs import Rates
from runtally.tools import options
from runtally.tools.commands._gate import Gate, gate_options
from runtally.tools.output import Result, exit_if, warn_of_damage
from runtally.tools.paths import shortest
from runtally.tools.views.markdown import report_markdown


@click.command("report")
@click.argument("run", required=False)
@gate_options
@options.rates
@options.journal_and_json
def command(run: str | None, gate: Gate, rates: Rates, journal: Journal) -> Result:
    """Print a playtest's findings, as Markdown or JSON.

    RUN is a run or a job. By default it is the latest playtest, or the job that it was part of.
    """
    source = find(journal, run, (RUNS, JOBS)) if run else job_of(_latest_playtest(journal))
    if not _may_be_playtest(source):
        raise BadInput(f"{source.id} is not a playtest. See `runtally replay {source.id}`.")
    view, entries = read_report(source, rates)
    view = gate.marked(view)
    gate.write(view, view.subject or "")
    damaged = warn_of_damage(entries)
    evidence = shortest(source.journal.root / "evidence")
    status = exit_if(damaged=damaged, no=gate.fails(view))
    return Result(
        view, lambda: print(report_markdown(view, evidence), end=""), status, gate.messages(view)
    )


def _latest_playtest(journal: Journal) -> Source:
    start = run_start(latest := find(journal, "latest"))
    if start is None or (start.kind == "play" and not start.reproduces):
        return latest
    if not (played := playtests(journal)):
        raise BadInput(f"{journal.root} holds no playtest. See `runtally runs`.", code="no_runs")
    return played[0]


def _may_be_playtest(source: Source) -> bool:
    """A job has no start of this kind, and a damaged run may have lost it. This reads
    only as far as the start."""
    start = run_start(source)
    return start is None or start.kind == "play"
