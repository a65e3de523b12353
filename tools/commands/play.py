import os
from functools import partial
from typing import Any

import click
from msgspec.structs import asdict

from runtally.drivers import play
from runtally.drivers.models import EFFORTS
from runtally.drivers.reading import job_of, read_report, source_in
from runtally.journal import Journal
from runtally.projections.play import Report
from runtally.tools import options
from runtally.tools.commands._driver import driver_option
from runtally.tools.commands._gate import Gate, gate_options
from runtally.tools.output import Exit, Result, exit_if, warn
from runtally.tools.views.markdown import save_report
from runtally.tools.views.playtest import estimate_view, outcome_view
from runtally.tools.views.progress import Progress

_number = partial(click.option, type=int, metavar="N")


@click.command("play")
@click.argument("target")
@driver_option
@_number("--steps", help=f"The most actions in a run. Default: {play.DEFAULT_STEPS}.")
@_number(
    "--max-minutes", type=float, help=f"A run's time limit. Default: {play.DEFAULT_MINUTES:g}."
)
@_number(
    "--seed", default=0, help="Fixes the game's randomness and clock, and the explorer. Default: 0."
)
@click.option("--script", type=options.FILE, help="Play these actions, one JSON object a line.")
@click.option("--offline", is_flag=True, help="Block every request that leaves the game.")
@click.option("--record-video", is_flag=True, help="Keep a video of each run as evidence.")
@click.option(
    "--hold-clock", is_flag=True, help="Stop the game's clock between actions: the default."
)
@click.option("--real-time", is_flag=True, help="Leave the game its own clock and randomness.")
@click.option(
    "--device",
    type=click.Choice(["desktop", "phone"]),
    default="desktop",
    help="A phone has a 390x844 touch screen.",
)
@click.option("--viewport", metavar="WxH", help="The screen's size in pixels. Default: 1280x720.")
@options.play_settings
@click.option("--engine", metavar="NAME", help="Who bills for the server at --base-url.")
@click.option("--effort", type=click.Choice(EFFORTS), help="How hard the model thinks.")
@_number("--max-output-tokens", help="A fixed ceiling on each reply, thinking included.")
@click.option("--no-tools", is_flag=True, help="Ask for JSON, not tool calls: for small models.")
@click.option(
    "--persona",
    "personas",
    multiple=True,
    metavar="NAME",
    help="fresh-eyes, speedrunner, completionist or your own. Repeat it to get a run for each.",
)
@click.option(
    "--shared-world", is_flag=True, help="The personas play one running game at the same time."
)
@click.option("--brief", help="Tell the model what the game is, and what to try.")
@click.option("--compare", metavar="SPEC", help="Also play with `explorer` or another model.")
@_number("--parallel", help=f"How many runs play at once. Default: {play.DEFAULT_PARALLEL}.")
@click.option("--max-total-usd", metavar="USD", help="The most that all the runs may spend.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its worst-case cost, and stop.")
@_number(
    "--confirm-seconds",
    type=float,
    help="The time for replaying and shrinking findings. Default: as long as play took, plus 30.",
)
@gate_options
@options.journal_and_json
def command(target: str, dry_run: bool, gate: Gate, journal: Journal, **flags: Any) -> Result:
    """Playtest a web, Godot, desktop or terminal game.

    TARGET is a URL, a folder, an HTML file, a ZIP, a Godot project or a program.
    The explorer, which needs no key and costs nothing, plays unless you name a --model or a
    --script.
    """
    plan = play.make_plan(target, play.Settings(play.Options(**flags), journal, os.environ))
    options.warn_of_rates(plan.rates.own)
    if dry_run:
        planned = play.estimate(plan)
        status = Exit.REFUSED if any(run.missing for run in planned.runs) else Exit.DONE
        return Result(planned, lambda: estimate_view(planned), status)
    report = gate.marked(_play(plan, journal, gate, target))
    saved_at = save_report(journal, report)
    gate.write(report, target)
    document, messages = asdict(report) | {"report": saved_at}, gate.messages(report)
    failed = next((run for run in report.runs if run.ended == "error"), None)
    if failed:
        document = {"error": {"code": failed.code, "message": failed.detail}} | document
        messages = [f"error: {failed.detail}"]
    began = not failed or any(run.actions for run in report.runs)
    status = exit_if(no=failed or gate.fails(report))
    view = partial(outcome_view, report, saved_at) if began else lambda: None
    return Result(document, view, status, messages)


def _play(plan: play.Plan, journal: Journal, gate: Gate, target: str) -> Report:
    progress = Progress(plan.rates, named=len(plan.specs) > 1)
    try:
        return play.play_now(plan, journal, progress)
    except KeyboardInterrupt:
        if progress.streams:
            report = read_report(job_of(source_in(journal, progress.streams[0])), plan.rates)[0]
            report = gate.marked(report)
            warn(f"The report so far is in {save_report(journal, report)}.")
            gate.write(report, target)  # A CI job that timed out still shows what was found.
        raise
