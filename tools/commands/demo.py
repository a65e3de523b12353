import click
from msgspec.structs import asdict

from runtally.drivers.audit import reconcile
from runtally.drivers.demo import demo_plan, simulated_bill, simulated_provider
from runtally.drivers.play import play_now
from runtally.drivers.reading import find, runs_of
from runtally.drivers.replay import recordings
from runtally.journal import Journal, RuntallyError
from runtally.projections.replay import post_mortem
from runtally.tools import options
from runtally.tools.output import Result, warn
from runtally.tools.views.markdown import save_report
from runtally.tools.views.playtest import demo_view
from runtally.tools.views.progress import step_counter


@click.command("demo")
@options.journal_and_json
def command(journal: Journal) -> Result:
    """Play the bundled game, with no key and no network.

    The provider is simulated. It cuts one answer short and drops one call, to show what runtally
    does when it cannot know a cost, and how both turn up as gaps against its bill.
    """
    journal = Journal(journal.root, environ={})
    warn("Playing Lantern Keeper in Chromium, against a simulated provider...")
    with (
        simulated_provider() as provider,
        demo_plan(journal, provider) as plan,
        step_counter() as count,
    ):
        report = play_now(plan, journal, count)
    if (run := report.runs[0]).ended == "error":
        raise RuntallyError(run.detail or "The demo failed.", code=run.code)
    saved_at = save_report(journal, report)
    source = find(journal, report.id)
    read, now = recordings(source, plan.rates)
    view = post_mortem(read, now)
    audit = reconcile(simulated_bill(provider.charges), runs_of(source), plan.rates)
    return Result(
        asdict(view) | {"reconciliation": audit, "report": saved_at},
        lambda: demo_view(view, audit, saved_at),
    )
