from pathlib import Path

import click

from runtally.drivers.audit import close_period, closes, reproduce
from runtally.drivers.prices import list_rate, read_rate_file
from runtally.journal import CLOSES, Journal, is_stream_name
from runtally.tools import options
from runtally.tools.commands._statements import StatementFiles, statement_options
from runtally.tools.output import Result, exit_if
from runtally.tools.views.imported import say_waiting
from runtally.tools.views.reconciliation import close_view, closes_view


def _name(name: str) -> str:
    if name and not is_stream_name(CLOSES.stream(name)):
        raise ValueError("use letters, digits, dots and dashes, as in 2026-06-restated.")
    return name


@click.command("close")
@statement_options
@options.rate_file
@click.option("--name", type=_name, metavar="NAME", help="Name it. Default: its month or dates.")
@click.option("--author", metavar="NAME", help="Who closes it.")
@click.option("--show", metavar="NAME", help="Reproduce a close, and show what was added since.")
@click.option("--list", "listing", is_flag=True, help="List the closes.")
@options.journal_and_json
def command(
    statements: StatementFiles,
    rates: Path | None,
    name: str | None,
    author: str | None,
    show: str | None,
    listing: bool,
    journal: Journal,
) -> Result:
    """Close a period, or reproduce a closed one.

    This reconciles as `runtally reconcile` does, and stores the result in the journal with all
    that is needed to work it out again. A period with open gaps is closed with them on record,
    and exits 1.
    """
    to_close = statements.paths or statements.reading.fx or rates or name or author
    if (show or listing) and (to_close or (show and listing)):
        raise click.UsageError("Give --show or --list alone, with no statement or other flag.")
    if listing:
        known = closes(journal)
        return Result({"closes": known}, lambda: closes_view(known))
    if show:
        close = reproduce(journal, show, list_rate)
    else:
        own = read_rate_file(rates) if rates else ()
        bill = statements.read_bill()
        close = close_period(
            journal, bill, list_rate, own, name=name, author=author, on_wait=say_waiting
        )
    damaged = close.problems or (close.result.damaged and not close.now)
    status = exit_if(damaged=damaged, no=close.now or close.result.open)
    warnings = [f"warning: {warning}" for warning in close.result.warnings]
    return Result(close, lambda: close_view(close), status, warnings)
