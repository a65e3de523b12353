import sys
from datetime import date

import click

from runtally.drivers.reading import chosen, summarize
from runtally.journal import Journal
from runtally.projections.costs import GROUPINGS, Rates, economics, merge_tallies
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, fields


@click.command("economics")
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--by", type=click.Choice(list(GROUPINGS)), default="model", help="Group the totals.")
@options.from_option
@options.to_option
@options.rates_option
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each group.")
@options.no_cache_option
@options.scheduler_option
@options.journal_or_url_option
@options.json_option
def command(
    runs: tuple[str, ...],
    by: str,
    first_day: date | None,
    last_day: date | None,
    rates: Rates,
    as_csv: bool,
    no_cache: bool,
    scheduler: str | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Show dispatches, tokens and cost.

    RUN is a run's or a job's id, a unique start or end of one, `latest`, or a stream file's path.
    With no RUN, the whole journal is counted.
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    first_day, last_day = options.period(first_day, last_day)
    cache_in = None if no_cache else journal
    surveys = summarize(chosen(journal, runs), rates, cache_in=cache_in, scheduler=scheduler)
    view = economics(
        merge_tallies(s.tally for s in surveys), by=by, first_day=first_day, last_day=last_day
    )
    damaged = bool(view.left_out["damaged"])
    if as_json:
        emit_json({"ok": not damaged, **fields(view)})
    else:
        from runtally.tools.views.economics import economics_csv, economics_view
        from runtally.tools.views.terminal import show, text

        if as_csv:
            economics_csv(sys.stdout, view)
        else:
            show(text("Economics", "bold"), economics_view(view))
    return Exit.DAMAGED if damaged else Exit.DONE
