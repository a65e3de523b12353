import os
from typing import Any

import click

from runtally.drivers.play import (
    DEFAULT_MINUTES,
    DEFAULT_PARALLEL,
    DEFAULT_STEPS,
    Options,
    Plan,
    Settings,
    estimate,
    make_plan,
    play_now,
)
from runtally.drivers.reading import job_of, read_report, source_in
from runtally.journal import Journal
from runtally.journal.events import Severity
from runtally.projections.play import Report
from runtally.tools.commands._report_files import save_report
from runtally.tools.options import general as options
from runtally.tools.options import play as shared
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.views.playtest import estimate_view, outcome_view
from runtally.tools.views.progress import Progress
from runtally.tools.views.terminal import show


@click.command("play")
@click.argument("target")
@click.option(
    "--steps", type=int, metavar="N", help=f"The most actions in a run. Default: {DEFAULT_STEPS}."
)
@click.option(
    "--max-minutes",
    type=float,
    metavar="N",
    help=f"The longest a run may take. Default: {DEFAULT_MINUTES:g}.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="The explorer's seed. Default: 0.")
@click.option("--script", type=options.FILE, help="Play these actions, one JSON object a line.")
@click.option("--offline", is_flag=True, help="Block every request that leaves the game.")
@click.option("--record-video", is_flag=True, help="Keep a video of each run as evidence.")
@click.option("--hold-clock", is_flag=True, help="Stop the game's clock between actions.")
@shared.model
@shared.base_url
@shared.service_tier
@click.option("--no-tools", is_flag=True, help="Ask by JSON schema, for small local models.")
@click.option(
    "--persona",
    "personas",
    multiple=True,
    metavar="NAME",
    help="fresh-eyes, speedrunner, completionist or your own. Repeat it for a job.",
)
@click.option("--brief", help="What the game is, and what to try.")
@click.option("--compare", metavar="SPEC", help="Also play with `explorer` or another model.")
@click.option(
    "--parallel", type=int, metavar="N", help=f"Runs side by side. Default: {DEFAULT_PARALLEL}."
)
@shared.max_usd
@click.option("--max-total-usd", metavar="USD", help="The most that all the runs may spend.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its worst-case cost, and stop.")
@shared.fail_on
@shared.rates
@shared.config
@shared.dotenv
@options.journal_option
@options.json_option
def command(
    target: str,
    dry_run: bool,
    fail_on: Severity | None,
    journal: Journal,
    as_json: bool,
    **flags: Any,
) -> Exit:
    """Playtest a URL, a folder, an HTML file or a ZIP.

    The explorer, which needs no key and costs nothing, plays unless you name a --model or a
    --script.
    """
    plan = make_plan(target, Settings(Options(**flags), journal, os.environ))
    if dry_run:
        return _dry_run(plan, as_json)
    report = _play(plan, journal)
    saved_at = save_report(journal, report)
    failed = next((run for run in report.runs if run.ended == "error"), None)
    error = {"code": failed.code, "message": failed.detail} if failed else None
    ok = not failed and not (fail_on and report.fails(fail_on))
    if as_json:
        emit_json(
            {"ok": ok, **({"error": error} if error else {}), **fields(report), "report": saved_at}
        )
    elif not failed or any(run.actions for run in report.runs):
        show(outcome_view(report, saved_at))
    if failed:
        warn(f"error: {failed.detail}")
    elif report.untested:
        warn(f"warning: nothing was played in {', '.join(report.untested)}. Raise the cap.")
    return Exit.DONE if ok else Exit.NO


def _play(plan: Plan, journal: Journal) -> Report:
    progress = Progress(plan.rates, named=len(plan.specs) > 1)
    try:
        return play_now(plan, journal, progress)
    except KeyboardInterrupt:
        for stream in progress.streams[:1]:
            report = read_report(job_of(source_in(journal, stream)), plan.rates)
            warn(f"The report so far is in {save_report(journal, report)}.")
        raise


def _dry_run(plan: Plan, as_json: bool) -> Exit:
    planned = estimate(plan)
    ok = not any(run.missing for run in planned.runs)
    if as_json:
        emit_json({"ok": ok, **fields(planned)})
    else:
        show(estimate_view(planned))
    return Exit.DONE if ok else Exit.REFUSED
