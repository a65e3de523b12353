"""The `hosted` commands that follow what was paid for."""

from datetime import UTC, datetime

import click

from runtally.drivers.reading import find_admission, read_admissions, sources
from runtally.journal import BadInput, Journal
from runtally.projections.admissions import Account, status
from runtally.projections.wallet import WalletStatement
from runtally.tools.options import general as options
from runtally.tools.options import hosted
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.views.hosted import admission_view, status_view
from runtally.tools.views.terminal import show
from runtally.tools.views.wallet import wallet_view


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    try:
        at = datetime.fromisoformat(text) if text else None
    except ValueError:
        raise click.BadParameter("Write a time like 2026-01-31T09:30:00Z.") from None
    return at and at.replace(tzinfo=at.tzinfo or UTC)


@click.command("status")
@click.argument("wanted", metavar="[ADMISSION]", required=False)
@hosted.host_and_game(required=False)
@click.option("--wait", is_flag=True, help="Follow each run, then download its report and journal.")
@click.option("--at", metavar="TIME", callback=_moment, help="As it stood then. Default zone: UTC.")
@options.journal_option
@options.json_option
def show_status(
    wanted: str | None,
    url: str | None,
    game: str | None,
    wait: bool,
    at: datetime | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Show how hosted runs stand. Without --host, from the journal alone.

    ADMISSION is a key or an id, a unique start of one, or `latest`.
    """
    if at and (url or wait):
        raise click.UsageError("--at reads the journal alone, so leave out --host and --wait.")
    if url or wait:
        account = _ask_host(journal, url, game, wanted, wait)
    else:
        account = None
        sources(journal, "admissions")  # It refuses a journal that is not there.
    known = read_admissions(journal, at)
    ours = [
        each
        for each in known
        if each.request is None
        or (account.holds(each) if account else game in (None, each.request.game))
    ]
    runs = [each for each in ours if each.is_run or each.request is None]
    shown = [find_admission(runs, wanted)] if wanted else runs
    statuses = [status(each, at or datetime.now(UTC)) for each in shown]
    holds = [each.name for each in ours if each not in runs and each.payment == "unknown"]
    damaged = any(each.omitted["damaged"] for each in ours)
    if as_json:
        emit_json({"ok": not damaged, "admissions": statuses, "unknown_holds": holds})
    else:
        show(admission_view(statuses[0]) if wanted else status_view(statuses, holds))
    if wait and not damaged and any(each.payment == "unknown" for each in shown):
        return Exit.PAYMENT_UNKNOWN
    return Exit.DAMAGED if damaged else Exit.DONE


def _ask_host(
    journal: Journal, url: str | None, game: str | None, wanted: str | None, wait: bool
) -> Account:
    from runtally.drivers.host_client import NoAnswer, admissions_at
    from runtally.tools.commands._following import follow, refresh

    with hosted.connect(url, game) as host:
        try:
            ours = admissions_at(journal, host)
            refresh(journal, host, ours)
        except NoAnswer as error:
            if wait:
                raise
            warn(f"warning: {error} This is what the journal last heard.")
            return Account(host.url, host.game)
        runs = [each for each in admissions_at(journal, host) if each.is_run] if wait else []
        for admission in [find_admission(runs, wanted)] if wait and wanted else runs:
            follow(journal, host, admission)
        return host.account


@click.command("cancel")
@click.argument("wanted", metavar="[ADMISSION]", required=False)
@hosted.host_and_game()
@options.journal_option
@options.json_option
def cancel_run(wanted: str | None, url: str, game: str, journal: Journal, as_json: bool) -> Exit:
    """Stop a run. What has not started is refunded in full.

    ADMISSION may be left out when only one is under way.
    """
    from runtally.drivers.host_client import admissions_at, cancel
    from runtally.tools.commands._following import refresh

    with hosted.connect(url, game) as host:
        refresh(journal, host, admissions_at(journal, host))
        runs = [each for each in admissions_at(journal, host) if each.is_run]
        under_way = [each for each in runs if each.admission_id and not each.settled]
        if wanted is None and len(under_way) != 1:
            raise BadInput(
                f"{len(under_way)} runs are under way. Name one from `runtally hosted status`."
            )
        admission = cancel(journal, host, find_admission(runs, wanted) if wanted else under_way[0])
    now = status(admission, datetime.now(UTC))
    if as_json:
        emit_json({"ok": True, **fields(now)})
    else:
        show(admission_view(now))
    return Exit.DONE


@click.command("wallet")
@hosted.host_and_game()
@options.journal_option
@options.json_option
def show_wallet(url: str, game: str, journal: Journal, as_json: bool) -> Exit:
    """Fetch a wallet. With --json, it is a statement for `reconcile`."""
    with hosted.connect(url, game) as host:
        statement = host.get("hosted/wallet", WalletStatement)
    if as_json:
        emit_json({"ok": True, **fields(statement)})
    else:
        show(wallet_view(statement))
    return Exit.DONE
