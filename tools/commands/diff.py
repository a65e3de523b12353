import click

from runtally.drivers.reading import find
from runtally.journal import BadInput, Journal
from runtally.projections.costs import Rates
from runtally.projections.replay import diff
from runtally.tools.options import general as options
from runtally.tools.output import Exit, damage_status, emit_json, fields
from runtally.tools.views.diff import diff_view
from runtally.tools.views.terminal import show


@click.command("diff")
@click.argument("a")
@click.argument("b")
@options.rates_option
@options.journal_option
@options.json_option
def command(a: str, b: str, rates: Rates, journal: Journal, as_json: bool) -> Exit:
    """Show where two runs part, and what changed.

    A and B are runs: an id, a unique start or end of one, `latest`, or a stream file's path.
    Findings and cost are given as the change from A to B.
    """
    sources = find(journal, a), find(journal, b)
    for source in sources:
        if source.stream.startswith(("jobs/", "admissions/")):
            raise BadInput(
                f"{source.stream} is not one run. Name a run that `runtally runs` lists."
            )
    before, after = ((source.stream, list(source.scan())) for source in sources)
    view, status = diff(before, after, rates), damage_status([*before[1], *after[1]])
    if as_json:
        emit_json({"ok": not status, **fields(view)})
    else:
        show(diff_view(view))
    return status
