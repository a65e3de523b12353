from datetime import date
from typing import Any

import click
from msgspec.structs import asdict

from runtally.drivers.reading import archived_between, as_of_now, sources, summarize
from runtally.journal import RUNS, Journal
from runtally.projections.costs import Rates, economics
from runtally.projections.summary import StreamSummary
from runtally.tools import options
from runtally.tools.output import Result, exit_if

LISTED = 30


@click.command("runs")
@click.option("--all", "everything", is_flag=True, help=f"List more than the last {LISTED}.")
@options.rates
@options.no_cache
@options.journal_and_json
def command(everything: bool, rates: Rates, no_cache: bool, journal: Journal) -> Result:
    """List runs with their state, dispatches and cost."""
    summaries = summarize(sources(journal, RUNS), rates, cache_in=None if no_cache else journal)
    summaries.sort(key=lambda s: s.run.started_at.timestamp() if s.run.started_at else 0)
    damaged = any(left.cause == "damaged" for s in summaries for left in s.tally.omissions)

    def view() -> Any:
        from runtally.tools.views.runs import runs_view

        shown = summaries if everything else summaries[-LISTED:]
        rows = [(as_of_now(item.run), economics(item.tally)) for item in shown]
        return runs_view(rows, len(summaries) - len(shown))

    archived = [f"warning: {words}" for words in archived_between(journal, date.min, date.max)]
    return Result({"runs": map(_row, summaries)}, view, exit_if(damaged=damaged), archived)


def _row(item: StreamSummary) -> dict[str, Any]:
    totals = economics(item.tally)
    return asdict(as_of_now(item.run)) | {"dispatches": totals.dispatches, "cost": totals.cost}
