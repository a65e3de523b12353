import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from runtally.drivers.host_server import fund, serve, wallet
from runtally.journal import Journal
from runtally.projections.money import cents_text
from runtally.projections.wallet import ArchiveLimits, Policy
from runtally.tools.options import general as options
from runtally.tools.options import hosted, play
from runtally.tools.output import Exit, emit_json, fields, warn
from runtally.tools.views.terminal import show
from runtally.tools.views.wallet import wallet_view

DEFAULT = Policy()


class Dollars(click.ParamType[int]):
    """Gives cents."""

    name = "USD"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        found = re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]{1,2})?)", str(value))
        if not (found and (cents := int(Decimal(found[1]) * 100))):
            self.fail(f"{value!r} is not an amount above zero, written like 20.00.", param, ctx)
        return cents


def _limit(name: str, default: int, words: str) -> Callable[[hosted.F], hosted.F]:
    return click.option(
        name, type=options.Count(), default=default, help=f"{words} Default: {default}."
    )


@click.group("host")
def command() -> None:
    """Run a host for your team, and fund its wallets."""


@command.command("serve")
@click.option(
    "--port",
    type=options.Count(most=65535),
    default=8750,
    metavar="N",
    help="Default: 8750. With 0, any free one.",
)
@click.option("--bind", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@_limit("--workers", 2, "Admissions played at once. With 0, they only queue.")
@_limit("--run-cents", DEFAULT.run_cents, "The fee for each controller's play.")
@_limit("--minute-cents", DEFAULT.minute_cents, "The price of a minute of machine time.")
@_limit("--hold-cents", DEFAULT.hold_cents, "The hold while a build is validated.")
@_limit("--max-active", DEFAULT.max_active, "Unsettled admissions, in all.")
@_limit("--max-active-per-game", DEFAULT.max_active_per_game, "The same, for one game.")
@_limit("--max-daily", DEFAULT.max_daily, "Admissions for one game in a UTC day.")
@_limit("--max-build-mib", DEFAULT.archive.unpacked_bytes >> 20, "A build's size, packed or not.")
@click.option("--model", metavar="SPEC", help="Also offer anthropic:NAME or openai:NAME.")
@click.option("--max-usd", "model_cents", type=Dollars(), help="The model's cap for each play.")
@play.base_url
@play.rates
@options.journal_option
def start(
    port: int,
    bind: str,
    workers: int,
    max_build_mib: int,
    model: str | None,
    model_cents: int | None,
    base_url: str | None,
    rates: Path | None,
    journal: Journal,
    **limits: Any,
) -> Exit:
    """Take uploads and payments, and play the builds, until stopped.

    Clients need the token in $RUNTALLY_HOST_TOKEN.
    """
    if bool(model) != bool(model_cents) or (base_url and not model):
        raise click.UsageError("--model needs a cap in --max-usd; a cap or a base URL, a model.")
    archive = ArchiveLimits(max_build_mib << 20, max_build_mib << 20)
    policy = Policy(model=model, model_cents=model_cents or 0, archive=archive, **limits)
    serve(journal, (bind, port), policy, workers, _announce, base_url=base_url, rates=rates)
    return Exit.DONE


def _announce(url: str, policy: Policy) -> None:
    for controller, why in policy.unready.items():
        warn(f"warning: runs with {controller} will be refused. {why}")
    print(f"Serving on {url}", flush=True)


@command.command("fund")
@click.argument("cents", metavar="USD", type=Dollars())
@hosted.game()
@click.option("--note", help="Who is charged back, or why.")
@options.journal_option
@options.json_option
def add_funds(cents: int, game: str, note: str | None, journal: Journal, as_json: bool) -> Exit:
    """Add money to a game's wallet, also while the host serves."""
    balance = fund(journal, game, cents, note).balance_cents
    if as_json:
        emit_json({"ok": True, "game": game, "added_cents": cents, "balance_cents": balance})
    else:
        show(f"Added {cents_text(cents)}. The wallet of {game} holds {cents_text(balance)}.")
    return Exit.DONE


@command.command("wallet")
@hosted.game()
@options.journal_option
@options.json_option
def show_wallet(game: str, journal: Journal, as_json: bool) -> Exit:
    """Show a wallet. With --json, it is a statement for `reconcile`."""
    statement = wallet(journal, game)
    if as_json:
        emit_json({"ok": True, **fields(statement)})
    else:
        show(wallet_view(statement))
    return Exit.DONE
