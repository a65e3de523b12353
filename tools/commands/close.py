from pathlib import Path

import click

from runtally.drivers.audit import close_period, closes, reproduce
from runtally.drivers.prices import list_rate, read_rate_file
from runtally.journal import Journal, is_stream_name
from runtally.tools.options import general as options
from runtally.tools.options.statements import BillReader, statement_options
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.views.closes import close_view, closes_view
from runtally.tools.views.reconciliation import status_of
from runtally.tools.views.terminal import show


def _name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name and not is_stream_name(f"closes/{name}"):
        raise click.BadParameter("use letters, digits, dots and dashes, as in 2026-06-restated.")
    return name


@click.command("close")
@statement_options
@click.option("--rates", type=options.FILE, help="Your own prices, which come before list prices.")
@click.option(
    "--name",
    metavar="NAME",
    callback=_name,
    help="What to call it. Default: its month, else its first and last day.",
)
@click.option("--author", metavar="NAME", help="Who closes it.")
@click.option("--show", "shown", metavar="NAME", help="Reproduce a close, and show what is late.")
@click.option("--list", "listing", is_flag=True, help="List the closes.")
@options.journal_option
@options.json_option
def command(
    statements: tuple[Path, ...],
    read_bill: BillReader,
    rates: Path | None,
    name: str | None,
    author: str | None,
    shown: str | None,
    listing: bool,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Close a period, or reproduce a closed one.

    It takes what `runtally reconcile` takes, and journals the result with all that is needed to
    work it out again. A period with open gaps is closed with them on record, and exits 1.
    """
    if (shown or listing) and (statements or rates or name or author or (shown and listing)):
        raise click.UsageError("--show and --list stand alone: a close holds what it needs.")
    if listing:
        known = closes(journal)
        if as_json:
            emit_json({"ok": True, "closes": known})
        else:
            show(closes_view(known))
        return Exit.DONE
    if shown:
        close = reproduce(journal, shown, list_rate)
    else:
        own = read_rate_file(rates) if rates else ()
        close = close_period(journal, read_bill(), list_rate, own, name=name, author=author)
    status = Exit.DAMAGED if close.problems else Exit.NO if close.now else status_of(close.result)
    if as_json:
        emit_json({"ok": status == Exit.DONE, **fields(close)})
    else:
        show(close_view(close))
    for warning in close.result.warnings:
        warn(f"warning: {warning}")
    return status
