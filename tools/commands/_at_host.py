"""What `build` and `hosted` share: reaching a host, and consent to pay it."""

import os
import sys

import click

from runtally.drivers.host_client import Host
from runtally.journal import Refused, RuntallyError
from runtally.journal.events import Consent


def connect(url: str | None, game: str | None) -> Host:
    if url is None or game is None:
        raise click.UsageError("Give both --host and --game.")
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
