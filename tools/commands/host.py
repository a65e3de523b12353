from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from runtally.drivers.host_server import (
    fund,
    funded_games,
    issue_token,
    revoke_token,
    serve,
    tokens_of,
    wallet,
)
from runtally.drivers.prices import read_rate_file
from runtally.journal import Journal
from runtally.projections.money import cents_text
from runtally.projections.wallet import ArchiveLimits, Policy
from runtally.tools import options
from runtally.tools.output import Result, say_serving, warn
from runtally.tools.views.wallet import tokens_view, wallet_view

DEFAULT = Policy()


def _number(name: str, default: int, words: str) -> Callable[..., Any]:
    kind, words = click.IntRange(0), f"{words} Default: {default}."
    return click.option(name, type=kind, metavar="N", default=default, help=words)


@click.group("host")
def command() -> None:
    """Run a host for your team, and fund its wallets."""


@command.command("serve")
@options.port(8750)
@click.option(
    "--bind",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="The address to listen on. Default: 127.0.0.1.",
)
@_number("--workers", 2, "How many paid runs play at once. With 0, they only queue.")
@_number("--run-cents", DEFAULT.run_cents, "The fee for each controller's play.")
@_number("--minute-cents", DEFAULT.minute_cents, "The price of a minute of machine time.")
@_number("--hold-cents", DEFAULT.hold_cents, "The amount held while a build is validated.")
@_number("--max-active", DEFAULT.max_active, "The most paid runs that may be unsettled at once.")
@_number("--max-active-per-game", DEFAULT.max_active_per_game, "The same limit, for one game.")
@_number("--max-daily", DEFAULT.max_daily, "The most paid runs for one game in a UTC day.")
@_number("--max-build-mib", DEFAULT.archive.unpacked_bytes >> 20, "The size limit for a build.")
@_number("--max-memory-mib", DEFAULT.max_memory_mib, "The memory that a play may take.")
@_number("--max-disk-mib", DEFAULT.max_disk_mib, "The disk that a play may take.")
@click.option("--model", metavar="SPEC", help="Also offer this model, as PROVIDER:NAME.")
@click.option("--max-usd", type=options.cents, metavar="USD", help="The model's cap for each play.")
@options.base_url
@options.rate_file
@options.only_journal
def start(
    port: int,
    bind: str,
    workers: int,
    max_build_mib: int,
    model: str | None,
    max_usd: int | None,
    base_url: str | None,
    rates: Path | None,
    journal: Journal,
    **limits: Any,
) -> Result:
    """Take uploads and payments, and play the builds, until stopped.

    $RUNTALLY_HOST_TOKEN is the operator's token, which opens every game. Give clients a token for
    their own game, from `host token`.
    """
    if model and not max_usd:
        raise click.UsageError("--model needs --max-usd.")
    if (max_usd or base_url) and not model:
        raise click.UsageError("--max-usd and --base-url need --model.")
    options.warn_of_rates(read_rate_file(rates) if rates else ())  # Each play reads it again.
    archive = ArchiveLimits(max_build_mib << 20, max_build_mib << 20)
    policy = Policy(model=model, model_cents=max_usd or 0, archive=archive, **limits)
    serve(journal, (bind, port), policy, workers, _announce, base_url=base_url, rates=rates)
    return Result({}, lambda: None)


def _announce(url: str, warnings: list[str]) -> None:
    for warning in warnings:
        warn(f"warning: {warning}")
    say_serving(url)


@command.command("fund")
@click.argument("cents", metavar="USD", type=options.cents)
@options.game(required=True)
@click.option("--note", help="A note for the record, such as which team pays.")
@options.journal_and_json
def add_funds(cents: int, game: str, note: str | None, journal: Journal) -> Result:
    """Add money to a game's wallet. The host may be running."""
    balance = fund(journal, game, cents, note).balance_cents
    said = f"Added {cents_text(cents)}. The wallet of {game} holds {cents_text(balance)}."
    return Result({"game": game, "added_cents": cents, "balance_cents": balance}, lambda: said)


@command.command("wallet")
@options.game(required=True)
@options.journal_and_json
def show_wallet(game: str, journal: Journal) -> Result:
    """Show a game's wallet. With --json, it is a statement for `reconcile`."""
    statement = wallet(journal, game)
    return Result(statement, lambda: wallet_view(statement))


@command.command("token")
@options.game(required=True)
@click.option("--new", is_flag=True, help="Make a token, and print it this once.")
@click.option("--revoke", metavar="ID", help="Make the token with this id stop working.")
@options.journal_and_json
def manage_tokens(game: str, new: bool, revoke: str | None, journal: Journal) -> Result:
    """List, make or revoke the tokens that open one game. The host may be running."""
    if revoke is not None:
        revoke_token(journal, game, revoke)
    if new:
        funded = funded_games(journal)
        token_id, token = issue_token(journal, game)
        said = [f"This is {token_id}, for {game}. Only its hash is kept, so copy it now."]
        if game not in funded:
            others = f" These have one: {', '.join(funded)}." if funded else ""
            said.append(f"warning: {game} has no wallet yet. Check the name, or fund it.{others}")
        return Result({"game": game, "id": token_id, "token": token}, lambda: token, messages=said)
    tokens = tokens_of(journal, game)
    return Result({"game": game, "tokens": tokens}, lambda: tokens_view(game, tokens))
