from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from msgspec.structs import asdict

from runtally.drivers import host_client
from runtally.drivers.host_client import Host
from runtally.drivers.prices import load_rates
from runtally.drivers.reading import find_admission, read_admissions, sources
from runtally.journal import ADMISSIONS, BadInput, DamagedJournal, Journal, RuntallyError
from runtally.projections.admissions import Account, Admission, HostedStatus, payment_key, status
from runtally.projections.money import cents_text
from runtally.projections.play import Report
from runtally.projections.wallet import EXPLORER, WalletStatement
from runtally.tools import options
from runtally.tools.commands._at_host import ask_consent, connect
from runtally.tools.output import Exit, Result, exit_if, to_json, warn
from runtally.tools.paths import next_command, replacing
from runtally.tools.views import hosted as views
from runtally.tools.views.markdown import save_report
from runtally.tools.views.terminal import show
from runtally.tools.views.wallet import wallet_view

_order = options.together(
    click.option(
        "--build",
        "build_id",
        metavar="ID",
        help="The build to play. Default: the newest ready one.",
    ),
    click.option(
        "--controller",
        "controllers",
        multiple=True,
        default=[EXPLORER],
        metavar="NAME",
        help="Who plays: explorer (the default) or the host's model. Give both to compare them.",
    ),
    click.option(
        "--steps",
        type=click.IntRange(1, 10**6),
        default=60,
        metavar="N",
        help="The most actions in a play. Default: 60.",
    ),
    click.option("--record-video", is_flag=True, help="Keep a video of each play."),
)
_wait = click.option("--wait", is_flag=True, help="Wait for the end, and download the results.")


@click.group("hosted")
def command() -> None:
    """Pay for runs at a host, and follow them."""


@command.command("quote")
@options.host_and_game()
@_order
@click.option("--out", type=options.FILE, help="Save the quote, for `hosted run --quote`.")
@options.journal_and_json
def quote(url: str, game: str, out: Path | None, journal: Journal, **order: Any) -> Result:
    """Ask what a run would cost. Nothing is charged."""
    with connect(url, game) as host:
        offer = host_client.ask_for_quote(host, **order)
    if out:
        with replacing(out, journal) as file:
            file.write(f"{to_json(offer)}\n".encode())
    return Result(offer, lambda: views.quote_view(offer.quote, offer.subject))


@command.command("run")
@options.host_and_game()
@_order
@click.option("--quote", "saved", type=options.FILE, help="Pay this saved quote.")
@options.yes
@_wait
@options.journal_and_json
def run(
    url: str, game: str, saved: Path | None, yes: bool, wait: bool, journal: Journal, **order: Any
) -> Result:
    """Get a quote, ask for consent and pay, once.

    If the outcome is unknown the exit code is 5, and no more is paid until `hosted resolve`.
    """
    source_of = click.get_current_context().get_parameter_source
    if saved and any(source_of(name) is not ParameterSource.DEFAULT for name in order):
        raise click.UsageError("A saved quote already says what is played, so give --quote alone.")
    with connect(url, game) as host:
        admission, is_new = _pay(journal, host, saved, order, yes)
        if not is_new:
            warn("This quote was already paid, so nothing more was charged.")
        admission, report = _follow(journal, host, admission) if wait else (admission, None)
    now = _status_now(admission)
    downloaded = {"report": report[1], "findings": report[0].findings} if report else {}
    code = exit_if(no=now.phase in ("failed", "canceled"))
    return Result(asdict(now) | downloaded, lambda: views.admission_view(now, report), code)


def _pay(
    journal: Journal, host: Host, saved: Path | None, order: dict[str, Any], yes: bool
) -> tuple[Admission, bool]:
    offer = host_client.read_offer(saved) if saved else None
    account = Account(host.url, host.game, offer.quote.host_id if offer else None)
    key = payment_key(offer.quote) if offer else None
    # Before its expiry is checked, or a paid quote would be called uncharged.
    if paid := host_client.check_may_pay(journal, account, key):
        return paid, False
    if offer:
        host_client.check_saved(offer, host)
    offer = offer or host_client.ask_for_quote(host, **order)
    show(views.quote_view(offer.quote, offer.subject), "", stderr=True)
    question = f"Pay {cents_text(offer.quote.due_cents)} from the wallet of {host.game}?"
    consent = ask_consent(question, yes)
    return host_client.pay_for_run(journal, host, offer.quote, consent, offer.subject)


@command.command("status")
@click.argument("wanted", metavar="[ADMISSION]", required=False)
@options.host_and_game(required=False)
@_wait
@click.option(
    "--at",
    type=lambda text: options.time(text) if text else None,
    metavar="TIME",
    help="Show how they stood at this time. Default zone: UTC.",
)
@options.journal_and_json
def show_status(
    wanted: str | None,
    url: str | None,
    game: str | None,
    wait: bool,
    at: datetime | None,
    journal: Journal,
) -> Result:
    """Show how hosted runs stand. Without --host, only the journal is read.

    ADMISSION is one paid request: its key or its id, a unique start of either, or `latest`.
    """
    if at and (url or wait):
        raise click.UsageError("--at reads the journal alone, so leave out --host and --wait.")
    account = _ask_host(journal, url, game, wanted, wait) if url or wait else None
    if account is None:
        sources(journal, ADMISSIONS)  # It refuses a journal that is not there.
    ours = [
        each
        for each in read_admissions(journal, at)
        if each.request is None
        or (account.holds(each) if account else game in (None, each.request.game))
    ]
    runs = [each for each in ours if not each.is_upload]
    shown = [find_admission(runs, wanted)] if wanted else runs
    statuses = [status(each, at or datetime.now(UTC)) for each in shown]
    holds = [each.name for each in ours if each not in runs and each.payment == "unknown"]
    damaged = any(each.omitted["damaged"] for each in ours)
    unknown = wait and not damaged and any(each.payment == "unknown" for each in shown)
    return Result(
        {"ok": not damaged, "admissions": statuses, "unknown_holds": holds},
        lambda: views.admission_view(statuses[0]) if wanted else views.status_view(statuses, holds),
        Exit.PAYMENT_UNKNOWN if unknown else exit_if(damaged=damaged),
    )


def _ask_host(
    journal: Journal, url: str | None, game: str | None, wanted: str | None, wait: bool
) -> Account:
    with connect(url, game) as host:
        try:
            runs = _refreshed_runs(journal, host)
        except host_client.NoAnswer as error:
            if wait:
                raise
            warn(f"warning: {error} This is what the journal last heard.")
            return Account(host.url, host.game)
        if wait:
            for admission in [find_admission(runs, wanted)] if wanted else runs:
                _follow(journal, host, admission)
        return host.account


@command.command("cancel")
@click.argument("wanted", metavar="[ADMISSION]", required=False)
@options.host_and_game()
@options.journal_and_json
def cancel(wanted: str | None, url: str, game: str, journal: Journal) -> Result:
    """Stop a run. What has not started is refunded in full.

    ADMISSION may be left out when only one run is under way.
    """
    with connect(url, game) as host:
        runs = _refreshed_runs(journal, host)
        active = [each for each in runs if each.admission_id and not each.settled]
        if wanted is None and len(active) != 1:
            advice = "Name one from `runtally hosted status`."
            raise BadInput(f"{len(active)} runs are under way. {advice}")
        chosen = find_admission(runs, wanted) if wanted else active[0]
        now = _status_now(host_client.cancel(journal, host, chosen))
    return Result(now, lambda: views.admission_view(now))


@command.command("wallet")
@options.host_and_game()
@options.journal_and_json
def wallet(url: str, game: str, journal: Journal) -> Result:
    """Fetch a game's wallet. With --json, it is a statement for `reconcile`."""
    with connect(url, game) as host:
        statement = host.get("hosted/wallet", WalletStatement)
    return Result(statement, lambda: wallet_view(statement))


@command.command("resolve")
@click.argument("key", required=False)
@options.host_and_game(required=False)
@click.option("--record", type=click.Choice(["charged", "void"]), help="What became of KEY.")
@click.option("--reason", help="How you know. It is kept in the journal.")
@options.journal_and_json
def resolve(
    key: str | None, record: str | None, reason: str | None, journal: Journal, **where: Any
) -> Result:
    """Find out what became of unknown payments.

    The host either shows the charge, or voids the payment so that it can never be charged. If
    the host cannot answer, find out some other way and give KEY, --record and --reason. Recording
    an outcome by hand changes only your journal.
    """
    if key and record and reason:
        admission = find_admission(read_admissions(journal), key)
        resolved = [host_client.record_outcome(journal, admission, record == "charged", reason)]
    elif key or record or reason:
        raise click.UsageError(
            "Give --host and --game to ask the host, or else all of KEY, --record and --reason."
        )
    else:
        with connect(**where) as host:
            resolved = host_client.resolve(journal, host)
    runs = [_status_now(each) for each in resolved if each.is_run]
    holds = [{"key": each.name, "payment": each.payment} for each in resolved if not each.is_run]
    return Result({"admissions": runs, "holds": holds}, lambda: views.resolved_view(resolved))


@command.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@options.journal_and_json
def import_unknowns(paths: tuple[Path, ...], journal: Journal) -> Result:
    """Import unknown payments from Ravensight admission files.

    PATH is a file of schema ravensight-hosted-admission-journal/v1, or a folder of them. Each
    whose phase is admission_unknown then blocks payment until it is resolved.
    """
    imported = host_client.import_files(journal, list(paths))
    return Result({"files": imported}, lambda: views.imported_view(imported))


def _status_now(admission: Admission) -> HostedStatus:
    return status(admission, datetime.now(UTC))


def _refreshed_runs(journal: Journal, host: Host) -> list[Admission]:
    """Ask the host about all that is under way, and give this journal's runs there."""
    for admission in host_client.admissions_at(journal, host):
        if host_client.is_under_way(admission, host):
            host_client.poll(journal, host, admission)
    return [each for each in host_client.admissions_at(journal, host) if each.is_run]


def _follow(
    journal: Journal, host: Host, admission: Admission
) -> tuple[Admission, tuple[Report, str] | None]:
    """Wait until the run has ended and is settled. If it was downloaded now, also give its report
    and the report's path.

    No error here may exit as a refusal or as bad input would, or the run would be bought again.
    """
    follow = next_command("hosted", "status", "--wait", "--host", host.url, "--game", host.game)
    paid = f"The run is paid for; follow it with `{follow}`."
    phases: set[str | None] = set()

    def show_new_phase(polled: Admission) -> None:
        now = _status_now(polled)
        if now.phase not in phases:
            phases.add(now.phase)
            show(views.progress_line(now), stderr=True)

    try:
        if host_client.is_under_way(admission, host):
            admission = host_client.wait(journal, host, admission, show_new_phase)
        if not host_client.has_download(admission):
            return admission, None
        admission, report, agrees = host_client.download(journal, host, admission, load_rates(None))
        if not agrees:
            warn("warning: the host's report lists other findings than its journal shows.")
        return admission, (report, save_report(journal, report))
    except RuntallyError as error:
        kind = DamagedJournal if isinstance(error, DamagedJournal) else RuntallyError
        raise kind(f"{host_client.what_happened(error)} {paid}", code=error.code) from error
    except OSError as error:
        cause = f"Cannot use {error.filename or 'a file'}: {error.strerror}."
        raise RuntallyError(f"{cause} {paid}", code="file_error") from error
    except KeyboardInterrupt:
        warn(paid)
        raise
