import os
from typing import Any

import click

from runtally.drivers import play
from runtally.journal import BadInput, Journal
from runtally.tools import options
from runtally.tools.commands._driver import driver_option
from runtally.tools.output import Exit, Result
from runtally.tools.views.playtest import reproduction_view
from runtally.tools.views.progress import Progress

_EXITS = {"gone": Exit.DONE, "present": Exit.NO, "unknown": Exit.BAD_INPUT}
_INEXACT = "warning: the finding's run had no seed, so a fault that depends on chance may hide."
_UNSEEDED = "warning: outside the browser, a fault that depends on chance or timing may hide."


@click.command("reproduce")
@click.argument("finding")
@click.argument("target")
@driver_option
@click.option("--offline", is_flag=True, help="Block outside requests, even if its run did not.")
@options.config_and_dotenv
@options.journal_and_json
def command(finding: str, target: str, journal: Journal, **flags: Any) -> Result:
    """Play a finding's steps, to see whether it is still there.

    FINDING is an id from a report, and TARGET is the build to check. It exits 1 while the fault is
    there, 0 when it is gone, and 2 when the steps could not be played.
    """
    original = play.find_original(journal, finding)
    found = original.finding
    if why := original.why_unplayable:
        raise BadInput(f"Finding {found.id} cannot be replayed: {why}.", code="not_replayable")
    settings = play.Settings(original.options(play.Options(**flags)), journal, os.environ)
    plan = original.plan(target, settings)
    report = play.play_now(plan, journal, Progress(plan.rates, named=len(plan.specs) > 1))
    outcome = original.outcome(report, journal)
    document = {
        "finding": found,
        "result": outcome.result,
        "detail": outcome.detail,
        "run_id": report.id,
    }
    doubt = _UNSEEDED if plan.driver.name else _INEXACT if found.seed is None else None
    messages = [doubt] if doubt and outcome.result == "gone" else []
    status = _EXITS[outcome.result]
    return Result(document, lambda: reproduction_view(found, outcome, report.id), status, messages)
