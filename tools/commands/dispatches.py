from datetime import date
from typing import Any, get_args

import click

from runtally.drivers.reading import Listing, archived_between
from runtally.journal import Journal
from runtally.projections.costs import CLASSES, Rates
from runtally.projections.listing import Order, Query, label_filter
from runtally.projections.wording import counted
from runtally.tools import options
from runtally.tools.output import Result, Streamed, exit_if, say_indexing

LISTED = 50


@click.command("dispatches")
@options.period
@click.option("--model", metavar="NAME", help="Only this model, as the journal or a bill names it.")
@click.option("--provider", metavar="NAME", help="Only this engine's or this vendor's.")
@click.option(
    "--billed-by",
    metavar="NAME",
    multiple=True,
    help="Only those that belong on this provider's bill. May be repeated.",
)
@click.option(
    "--label",
    "labels",
    type=label_filter,
    metavar="NAME=VALUE",
    multiple=True,
    help="Only those with this label, or with NAME= none. Of one name's values, any will do.",
)
@click.option("--class", "kind", type=click.Choice(CLASSES), help="Only this class.")
@click.option("--run", metavar="RUN", help="Only this run's or job's.")
@click.option("--id", metavar="ID", help="Only the one with this dispatch, request or response id.")
@click.option(
    "--sort",
    type=click.Choice(get_args(Order)),
    default="time",
    help="The earliest or the dearest first. Default: time.",
)
@click.option(
    "--limit", type=click.IntRange(0), metavar="N", help=f"Default: {LISTED}, and all with --json."
)
@options.rates
@options.journal_and_json
def command(
    period: tuple[date, date],
    limit: int | None,
    rates: Rates,
    journal: Journal,
    **only: Any,
) -> Result:
    """List dispatches with their tokens and cost."""
    query = Query(first_day=period[0], last_day=period[1], **only)
    listing = Listing(journal, rates, say_indexing)
    click.get_current_context().find_root().with_resource(listing)
    matches = listing.matches(query)

    def view() -> Any:
        from runtally.tools.views.dispatches import dispatches_view

        return dispatches_view(
            list(listing.rows(query, LISTED if limit is None else limit)), matches
        )

    document = {
        "dispatches": Streamed(row.for_json() for row in listing.rows(query, limit)),
        "matching": matches.dispatches,
        "left_out": listing.left_out,
    }
    missing = (
        counted(lines, f"{cause} line") for cause, lines in listing.left_out.items() if lines
    )
    warnings = [f"warning: the list leaves out {lines}." for lines in missing]
    warnings += (f"warning: {words}" for words in archived_between(journal, *period))
    return Result(document, view, exit_if(damaged=listing.left_out["damaged"]), warnings)
