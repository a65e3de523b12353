import click

from runtally.drivers.audit import reconcile
from runtally.drivers.demo import demo_plan, simulated_bill, simulated_provider
from runtally.drivers.play import play_now
from runtally.drivers.reading import find, runs_of
from runtally.drivers.replay import recordings
from runtally.journal import Journal, RuntallyError
from runtally.projections.replay import post_mortem
from runtally.tools.commands._report_files import save_report
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.paths import program
from runtally.tools.views.post_mortem import post_mortem_view
from runtally.tools.views.progress import StepCounter
from runtally.tools.views.reconciliation import brief_reconciliation_view
from runtally.tools.views.terminal import facts, heading, show


@click.command("demo")
@options.journal_option
@options.json_option
def command(journal: Journal, as_json: bool) -> Exit:
    """Play the bundled game, with no key and no network.

    The provider is simulated. It cuts one stream and drops one call, to show what runtally does
    when it cannot know a cost, and how both turn up as gaps against its bill.
    """
    journal = Journal(journal.root, environ={})
    warn("Playing Lantern Keeper in Chromium, against a simulated provider...")
    with (
        simulated_provider() as provider,
        demo_plan(journal, provider) as plan,
        StepCounter() as count,
    ):
        report = play_now(plan, journal, count)
    if (run := report.runs[0]).ended == "error":
        raise RuntallyError(run.detail or "The demo failed.", code=run.code)
    saved_at = save_report(journal, report)
    source = find(journal, report.id)
    read, now = recordings(source)
    view = post_mortem(read, plan.rates, now)
    audit = reconcile(simulated_bill(provider.charges), runs_of(source), plan.rates)
    if as_json:
        emit_json({"ok": True, **fields(view), "reconciliation": audit, "report": saved_at})
        return Exit.DONE
    moments = [moment for moment in view.timeline if moment.tone != "quiet"]
    onward = [
        ("Report", saved_at),
        ("Look again", f"{program()} replay --html run.html"),
        ("Your game", f"{program()} play path/to/game"),
    ]
    show("", post_mortem_view(view, moments, whole=False))
    show(heading("Reconciliation with the simulated bill"), brief_reconciliation_view(audit))
    show(heading("Next"), facts(onward))
    return Exit.DONE
