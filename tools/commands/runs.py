from typing import Any

import click

from runtally.drivers.reading import StreamSummary, as_of_now, sources, summarize
from runtally.journal import Journal
from runtally.projections.costs import Rates, economics
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, fields

LISTED = 30


@click.command("runs")
@click.option("--all", "everything", is_flag=True, help=f"List more than the last {LISTED}.")
@options.rates_option
@options.no_cache_option
@options.journal_option
@options.json_option
def command(
    everything: bool, rates: Rates, no_cache: bool, journal: Journal, as_json: bool
) -> Exit:
    """List runs with their state, dispatches and cost."""
    surveys = summarize(sources(journal, "runs"), rates, cache_in=None if no_cache else journal)
    surveys.sort(key=lambda s: s.run.started_at.timestamp() if s.run.started_at else 0)
    damaged = any(omission.cause == "damaged" for s in surveys for omission in s.tally.omissions)
    if as_json:
        emit_json({"ok": not damaged, "runs": [_row(item) for item in surveys]})
    else:
        from runtally.tools.views.runs import runs_view
        from runtally.tools.views.terminal import show

        shown = surveys if everything else surveys[-LISTED:]
        rows = [(as_of_now(item.run), economics(item.tally)) for item in shown]
        show(runs_view(rows, len(surveys) - len(shown)))
    return Exit.DAMAGED if damaged else Exit.DONE


def _row(item: StreamSummary) -> dict[str, Any]:
    view = economics(item.tally)
    return fields(as_of_now(item.run)) | {"dispatches": view.dispatches, "cost": view.cost}
