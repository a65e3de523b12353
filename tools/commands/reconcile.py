from pathlib import Path

import click

from runtally.drivers.audit import closes_with_late_events, reconcile
from runtally.drivers.reading import read_admissions, sources
from runtally.drivers.statements import read_wallet
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.projections.wallet import WalletStatement, reconcile_wallet
from runtally.tools.options import general as options
from runtally.tools.options.statements import BillReader, statement_options
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.paths import replacing
from runtally.tools.views.reconciliation import reconciliation_view, status_of
from runtally.tools.views.terminal import show, text
from runtally.tools.views.wallet import wallet_reconciliation_view


@click.command("reconcile")
@statement_options
@options.rates_option
@click.option("--all", "every_line", is_flag=True, help="List the lines that match too.")
@click.option("--html", type=options.FILE, help="Also write it as a page to print.")
@options.scheduler_option
@options.journal_or_url_option
@options.json_option
def command(
    statements: tuple[Path, ...],
    read_bill: BillReader,
    rates: Rates,
    every_line: bool,
    html: Path | None,
    scheduler: str | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Compare a provider's or a host's statement with the journal.

    STATEMENT is a cost or usage export from Anthropic, OpenAI or OpenRouter, or a FOCUS file, as
    CSV, .xlsx or JSON; or what `hosted wallet --json` prints. Exits 1 unless every line matches or
    has a journalled explanation.
    """
    if wallet := read_wallet(statements):
        if html:
            raise click.UsageError("--html is for a provider's statement, and not a wallet's.")
        return _reconcile_wallet(wallet, journal, as_json)
    view = reconcile(read_bill(), sources(journal), rates, scheduler)
    status = status_of(view)
    late = [] if view.damaged else closes_with_late_events(journal, view.first_day, view.last_day)
    if html:
        from runtally.tools.pages import reconcile_page

        with replacing(html, journal, statements) as file:
            file.write(reconcile_page(view, every_line=every_line).encode())
    if as_json:
        emit_json({"ok": status == Exit.DONE, **fields(view), "late_in_closes": late})
    else:
        show(text("Reconciliation", "bold"), reconciliation_view(view, every_line=every_line))
    for warning in view.warnings:
        warn(f"warning: {warning}")
    for name in late:
        warn(f"warning: {name} has gained events since it was closed: runtally close --show {name}")
    return status


def _reconcile_wallet(wallet: WalletStatement, journal: Journal, as_json: bool) -> Exit:
    sources(journal, "admissions")  # It refuses a journal that is not there.
    flags, admissions = click.get_current_context().params, read_admissions(journal)
    period = options.period(flags["first_day"], flags["last_day"])
    view = reconcile_wallet(wallet, admissions, *period)
    if as_json:
        emit_json({"ok": view.agrees, **fields(view)})
    else:
        show(wallet_reconciliation_view(view))
    if any(admission.omitted["damaged"] for admission in admissions):
        return Exit.DAMAGED
    return Exit.DONE if view.agrees else Exit.NO
