"""Commands that pay, or end the doubt about a payment. Those that look are in `_hosted_status`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from runtally.drivers.hosted._admissions import find_admission, read_admissions
from runtally.drivers.hosted._records import import_files, record_outcome
from runtally.journal import Journal
from runtally.projections._hosted._permission import Account
from runtally.projections._hosted._phrases import money
from runtally.projections._hosted._policy import EXPLORER
from runtally.projections._hosted._quotes import payment_key
from runtally.projections._hosted._status import status
from runtally.tools import _hosted_options as hosted
from runtally.tools import _options as options
from runtally.tools._commands import _hosted_status as looking
from runtally.tools._output import Exit, emit_json, fields, to_json, warn
from runtally.tools._render._hosted import (
    admission_view,
    imported_view,
    quote_view,
    resolved_view,
)
from runtally.tools._render._terminal import show


def order_options(command: hosted.F) -> hosted.F:
    for option in (
        click.option("--record-video", is_flag=True, help="Keep a video of each play."),
        click.option(
            "--steps",
            type=click.IntRange(1, 10**6),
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


@click.group("hosted", commands=[looking.show_status, looking.cancel_run, looking.show_wallet])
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
    from runtally.drivers.hosted._quoting import ask_for_quote

    with hosted.connect(url, game) as host:
        offer = ask_for_quote(host, **order)
    if out:
        out.write_text(to_json(offer) + "\n", encoding="utf-8")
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
    from runtally.drivers.hosted._payment import check_may_pay, pay_for_run
    from runtally.drivers.hosted._quoting import ask_for_quote, check_saved, read_offer
    from runtally.tools._following import follow

    context = click.get_current_context()
    if saved and any(context.get_parameter_source(n) is not ParameterSource.DEFAULT for n in order):
        raise click.UsageError("A saved quote already says what is played.", context)
    offer = read_offer(saved) if saved else None
    with hosted.connect(url, game) as host:
        check_may_pay(journal, Account(host.url, game), payment_key(offer.quote) if offer else None)
        if offer:
            check_saved(offer, host)
        offer = offer or ask_for_quote(host, **order)
        show(quote_view(offer.quote, offer.subject), "", stderr=True)
        question = f"Pay {money(offer.quote.due_cents)} from the wallet of {game}?"
        consent = hosted.ask_consent(question, yes)
        admission, is_new = pay_for_run(journal, host, offer.quote, consent, offer.subject)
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


@command.command("resolve")
@click.argument("key", required=False)
@hosted.host_and_game(required=False)
@click.option("--record", type=click.Choice(["charged", "void"]), help="Your word for KEY.")
@click.option("--reason", help="How you know. It is kept in the journal.")
@options.journal_option
@options.json_option
def resolve_unknown(
    key: str | None,
    url: str | None,
    game: str | None,
    record: str | None,
    reason: str | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Find out what became of unknown payments.

    The host either shows the charge, or voids the payment so that it can never be charged. If
    the host cannot answer, find out some other way and give KEY, --record and --reason.
    """
    if key and record and reason:
        admission = find_admission(read_admissions(journal), key)
        resolved = [record_outcome(journal, admission, record == "charged", reason)]
    elif key or record or reason:
        raise click.UsageError(
            "Give --host and --game to ask the host, or else all of KEY, --record and --reason.",
            click.get_current_context(),
        )
    else:
        from runtally.drivers.hosted._resolve import resolve

        with hosted.connect(url, game) as host:
            resolved = resolve(journal, host)
    if as_json:
        runs = [status(each, datetime.now(UTC)) for each in resolved if each.is_run]
        holds = [
            {"key": each.name, "payment": each.payment} for each in resolved if not each.is_run
        ]
        emit_json({"ok": True, "admissions": runs, "holds": holds})
    else:
        show(resolved_view(resolved))
    return Exit.DONE


@command.command("import")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@options.journal_option
@options.json_option
def import_unknowns(paths: tuple[Path, ...], journal: Journal, as_json: bool) -> Exit:
    """Import unknown payments from Ravensight admission files.

    PATH is a file of schema ravensight-hosted-admission-journal/v1, or a folder of them. Each
    whose phase is admission_unknown then blocks payment until it is resolved.
    """
    imported = import_files(journal, list(paths))
    if as_json:
        emit_json({"ok": True, "files": imported})
    else:
        show(imported_view(imported))
    return Exit.DONE
