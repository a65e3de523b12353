import sys
from datetime import date
from typing import Any

import click
from msgspec.structs import replace

from runtally.drivers.reading import archived_between, archived_calls, chosen, summarize
from runtally.journal import Journal
from runtally.projections.costs import GROUPINGS, Rates, economics, grouping, merge_tallies
from runtally.tools import options
from runtally.tools.output import Result, exit_if


class _Grouping(click.Choice[str]):
    """It lists its choices, and also takes any label's name."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            grouping(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return str(value)


@click.command("economics")
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option(
    "--by",
    type=_Grouping([*GROUPINGS, "label:NAME"]),
    multiple=True,
    help="What to group by. Repeat it to combine. Default: model.",
)
@options.period
@options.rates
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each group.")
@options.no_cache
@options.scheduler
@options.journal_or_url_and_json
def command(
    runs: tuple[str, ...],
    by: tuple[str, ...],
    period: tuple[date, date],
    rates: Rates,
    as_csv: bool,
    no_cache: bool,
    scheduler: str | None,
    journal: Journal,
) -> Result:
    """Show dispatches, tokens and cost, in total and by group.

    RUN is a run's or a job's id, a unique start or end of one, `latest`, or a stream file's path.
    With no RUN, the whole journal is counted.
    """
    if as_csv and options.wants_json():
        raise click.UsageError("Give --csv or --json, not both.")
    ways = list(dict.fromkeys(by)) or ["model"]
    cache_in = None if no_cache else journal
    streams = chosen(journal, runs)
    summaries = summarize(streams, rates, cache_in=cache_in, scheduler=scheduler)
    tally = merge_tallies(summary.tally for summary in summaries)
    named = streams if runs else ()
    totals = economics(
        tally,
        by=ways,
        first_day=period[0],
        last_day=period[1],
        rates=rates,
        archived=archived_calls(journal, named),
    )
    gone = archived_between(journal, *period, named)
    totals = replace(totals, warnings=[*totals.warnings, *gone])

    def view() -> None:
        from runtally.tools.views.economics import economics_csv, economics_view
        from runtally.tools.views.terminal import show, text

        if as_csv:
            economics_csv(sys.stdout, totals)
        else:
            show(text("Economics", "bold"), economics_view(totals))

    warnings = [f"warning: {warning}" for warning in totals.warnings]
    return Result(totals, view, exit_if(damaged=totals.left_out["damaged"]), warnings)
