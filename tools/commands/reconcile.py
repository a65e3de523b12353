from datetime import UTC, date, datetime
from pathlib import Path

import click
from msgspec.structs import asdict, replace

from runtally.drivers.audit import (
    archived_for,
    closes_with_late_events,
    heads_behind,
    reconciled,
    summaries_for,
)
from runtally.drivers.reading import archived_calls, read_admissions, sources
from runtally.journal import ADMISSIONS, Journal
from runtally.projections.costs import Rates, merge_tallies
from runtally.projections.labels import label_in
from runtally.projections.listing import CallsBehind
from runtally.projections.wallet import WalletStatement, reconcile_wallet
from runtally.tools import options
from runtally.tools.commands._statements import StatementFiles, statement_options
from runtally.tools.output import Result, exit_if
from runtally.tools.paths import journal_name, next_command, replacing, typed_journal
from runtally.tools.views.dispatches import gap_calls_view
from runtally.tools.views.reconciliation import reconciliation_view
from runtally.tools.views.terminal import show, text
from runtally.tools.views.wallet import wallet_reconciliation_view


@click.command("reconcile")
@statement_options
@options.rates
@click.option(
    "--by", type=label_in, metavar="label:NAME", multiple=True, help="Split the bill by one label."
)
@click.option("--all", "every_line", is_flag=True, help="List the lines that match too.")
@click.option("--html", type=options.FILE, help="Also write it as a page to print.")
@options.no_cache
@options.scheduler
@options.journal_or_url_and_json
def command(
    statements: StatementFiles,
    rates: Rates,
    by: tuple[str, ...],
    every_line: bool,
    html: Path | None,
    no_cache: bool,
    scheduler: str | None,
    journal: Journal,
) -> Result:
    """Compare a provider's or a host's statement with the journal.

    STATEMENT is a cost or usage export from Anthropic, OpenAI, OpenRouter, AWS, Azure or Google
    Cloud, or a FOCUS file, as CSV, .xlsx or JSON; or what `hosted wallet --json` prints. Exits 1
    unless every line matches or has an explanation from `runtally correct gap`.
    """
    if len(by) > 1:
        raise click.UsageError("Give --by once: a bill is split by one label at a time.")
    label = by[0] if by else None
    if isinstance(statement := statements.read(), WalletStatement):
        if html or label:
            raise click.UsageError(
                "--html and --by are for a provider's statement, not a wallet's."
            )
        return _reconcile_wallet(statement, journal, statements.period)
    # A --journal that is not there is more likely a slip than a start.
    alone = not (typed_journal() or journal.root.is_dir())
    streams, cache_in = [] if alone else sources(journal), None if no_cache or alone else journal
    parts = summaries_for(statement, streams, rates, cache_in=cache_in, scheduler=scheduler)
    tally = merge_tallies(part.tally for part in parts)
    view = reconciled(
        statement, tally, rates, label, archived=[] if alone else archived_calls(journal)
    )
    if alone:
        warning = f"There is no journal at {journal.root}, so this only totals the bill."
        view = replace(view, warnings=[*view.warnings, warning])
    elif gone := archived_for(journal, statement):
        view = replace(view, warnings=[*view.warnings, *gone])
    period = view.first_day, view.last_day
    late = [] if view.damaged or alone else closes_with_late_events(journal, tally, *period)
    if html:
        from runtally.tools.pages import Examined, reconcile_page  # Jinja is slow to load.

        name = "none" if alone else journal_name(journal)
        examined = Examined(name, heads_behind(view, parts), datetime.now(UTC))
        with replacing(html, journal, statements.paths) as file:
            file.write(reconcile_page(view, every_line=every_line, examined=examined).encode())
    gained = (
        f"{name} has gained events since it was closed: {next_command('close', '--show', name)}"
        for name in late
    )
    calls = CallsBehind(view, statement.scope().own_labels(tally.rows))
    title = text("Reconciliation", "bold")
    return Result(
        asdict(view) | {"late_in_closes": late},
        lambda: show(
            title,
            reconciliation_view(view, every_line=every_line),
            None if alone else gap_calls_view(view, calls),
        ),
        exit_if(damaged=view.damaged, no=view.open),
        [f"warning: {warning}" for warning in (*view.warnings, *gained)],
    )


def _reconcile_wallet(wallet: WalletStatement, journal: Journal, days: tuple[date, date]) -> Result:
    sources(journal, ADMISSIONS)  # It refuses a journal that is not there.
    admissions = read_admissions(journal)
    view = reconcile_wallet(wallet, admissions, *days)
    status = exit_if(damaged=any(a.omitted["damaged"] for a in admissions), no=not view.agrees)
    document = {"ok": view.agrees} | asdict(view)
    return Result(document, lambda: wallet_reconciliation_view(view), status)
