from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from runtally.journal import Journal
from runtally.projections.admissions import Account, Admission, payment_key, status
from runtally.projections.money import cents_text
from runtally.projections.wallet import EXPLORER
from runtally.tools.commands._hosted_status import cancel_run, show_status, show_wallet
from runtally.tools.commands._hosted_unknowns import import_unknowns, resolve_unknown
from runtally.tools.options import general as options
from runtally.tools.options import hosted
from runtally.tools.output import Exit, emit_json, fields, to_json, warn
from runtally.tools.paths import replacing
from runtally.tools.views.hosted import admission_view, quote_view
from runtally.tools.views.terminal import show

if TYPE_CHECKING:
    from runtally.drivers.host_client import Host


def order_options(command: hosted.F) -> hosted.F:
    for option in (
        click.option("--record-video", is_flag=True, help="Keep a video of each play."),
        click.option(
            "--steps",
            type=options.Count(1, 10**6),
            default=60,
            metavar="N",
            help="The most actions in a play. Default: 60.",
        ),
        click.option(
            "--controller",
            "controllers",
            multiple=True,
            default=[EXPLORER],
            metavar="NAME",
            help="explorer, or the host's model. Give both for a comparison.",
        ),
        click.option("--build", "build_id", metavar="ID", help="Default: the newest ready build."),
    ):
        command = option(command)
    return command


@click.group(
    "hosted", commands=[show_status, cancel_run, show_wallet, resolve_unknown, import_unknowns]
)
def command() -> None:
    """Pay for runs at a host, and follow them."""


@command.command("quote")
@hosted.host_and_game()
@order_options
@click.option("--out", type=options.FILE, help="Save the quote, for `hosted run --quote`.")
@options.journal_option
@options.json_option
def ask(
    url: str, game: str, out: Path | None, journal: Journal, as_json: bool, **order: Any
) -> Exit:
    """Ask what a run would cost. Nothing is charged."""
    from runtally.drivers.host_client import ask_for_quote

    with hosted.connect(url, game) as host:
        offer = ask_for_quote(host, **order)
    if out:
        with replacing(out, journal) as file:
            file.write(f"{to_json(offer)}\n".encode())
    if as_json:
        emit_json({"ok": True, **fields(offer)})
    else:
        show(quote_view(offer.quote, offer.subject))
    return Exit.DONE


@command.command("run")
@hosted.host_and_game()
@order_options
@click.option("--quote", "saved", type=options.FILE, help="Pay this saved quote.")
@hosted.yes
@click.option("--wait", is_flag=True, help="Follow the run, then download its report and journal.")
@options.journal_option
@options.json_option
def run(
    url: str,
    game: str,
    saved: Path | None,
    yes: bool,
    wait: bool,
    journal: Journal,
    as_json: bool,
    **order: Any,
) -> Exit:
    """Get a quote, ask for consent and pay, once.

    If the outcome is unknown the exit code is 5, and no more is paid until `hosted resolve`.
    """
    from runtally.tools.commands._following import follow

    context = click.get_current_context()
    if saved and any(context.get_parameter_source(n) is not ParameterSource.DEFAULT for n in order):
        raise click.UsageError("A saved quote already says what is played.", context)
    with hosted.connect(url, game) as host:
        admission, is_new = _pay(journal, host, saved, order, yes)
        if not is_new:
            warn("This quote was already paid, so nothing more was charged.")
        admission, report = follow(journal, host, admission) if wait else (admission, None)
    now = status(admission, datetime.now(UTC))
    ok = now.phase not in ("failed", "canceled")
    if as_json:
        saved_report = {"report": report[1], "findings": report[0].findings} if report else {}
        emit_json({"ok": ok, **fields(now), **saved_report})
    else:
        show(admission_view(now, report))
    return Exit.DONE if ok else Exit.NO


def _pay(
    journal: Journal, host: "Host", saved: Path | None, order: dict[str, Any], yes: bool
) -> tuple[Admission, bool]:
    from runtally.drivers.host_client import (
        ask_for_quote,
        check_may_pay,
        check_saved,
        pay_for_run,
        read_offer,
    )

    offer = read_offer(saved) if saved else None
    account = Account(host.url, host.game, offer.quote.host_id if offer else None)
    # Before its expiry is checked, or a paid quote would be called uncharged.
    if paid := check_may_pay(journal, account, payment_key(offer.quote) if offer else None):
        return paid, False
    if offer:
        check_saved(offer, host)
    offer = offer or ask_for_quote(host, **order)
    show(quote_view(offer.quote, offer.subject), "", stderr=True)
    question = f"Pay {cents_text(offer.quote.due_cents)} from the wallet of {host.game}?"
    consent = hosted.ask_consent(question, yes)
    return pay_for_run(journal, host, offer.quote, consent, offer.subject)
