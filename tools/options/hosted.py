"""What `build`, `hosted` and `host` share: where the host is, and a person's consent to pay it."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from runtally.journal import Refused, RuntallyError
from runtally.journal.events import Consent

if TYPE_CHECKING:
    from runtally.drivers.host_client import Host

F = TypeVar("F", bound=Callable[..., Any])

yes = click.option("--yes", is_flag=True, help="Agree to pay without being asked.")


def game(*, required: bool = True) -> Callable[[F], F]:
    return click.option(
        "--game", metavar="NAME", required=required, help="The game whose wallet and builds to use."
    )


def host_and_game(*, required: bool = True) -> Callable[[F], F]:
    words = "The host's address. Its token is read from $RUNTALLY_HOST_TOKEN."
    host = click.option("--host", "url", metavar="URL", required=required, help=words)
    return lambda command: host(game(required=required)(command))


def connect(url: str | None, game: str | None) -> "Host":
    if url is None or game is None:
        raise click.UsageError("Give both --host and --game.", click.get_current_context())
    from runtally.drivers.host_client import Host

    return Host(url, game, os.environ)


def ask_consent(question: str, yes: bool) -> Consent:
    if yes:
        return "flag"
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refused(
            "Nothing was charged, because there is no terminal to ask at and piped input is not "
            "consent. Pass --yes to agree.",
            code="no_consent",
        )
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RuntallyError("Declined. Nothing was charged.", code="declined")
    return "terminal"
