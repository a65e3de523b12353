from pathlib import Path

import click

from runtally.drivers._sources import sources
from runtally.drivers.audit._close import closes_with_late_events
from runtally.drivers.audit._reconcile import reconcile
from runtally.journal import Journal
from runtally.projections._prices import Rates
from runtally.tools import _options as options
from runtally.tools._output import Exit, emit_json, fields, warn
from runtally.tools._render._reconciliation import reconciliation_view, status_of
from runtally.tools._render._terminal import show, text
from runtally.tools._statement_options import BillReader, statement_options


@click.command("reconcile")
@statement_options
@options.rates_option
@click.option("--all", "every_line", is_flag=True, help="List the lines that match too.")
@options.journal_option
@options.json_option
def command(
    statements: tuple[Path, ...],
    read_bill: BillReader,
    rates: Rates,
    every_line: bool,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Compare a provider's statement with the journal.

    STATEMENT is a cost or usage export from Anthropic, OpenAI or OpenRouter, or a FOCUS file, as
    CSV, .xlsx or JSON. Exits 1 unless every line matches or has a journalled explanation.
    """
    view = reconcile(read_bill(), sources(journal), rates)
    status = status_of(view)
    late = [] if view.damaged else closes_with_late_events(journal, view.first_day, view.last_day)
    if as_json:
        emit_json({"ok": status == Exit.DONE, **fields(view), "late_in_closes": late})
    else:
        show(text("Reconciliation", "bold"), reconciliation_view(view, every_line=every_line))
    for warning in view.warnings:
        warn(f"warning: {warning}")
    for name in late:
        warn(f"warning: {name} has gained events since it was closed: runtally close --show {name}")
    return status
