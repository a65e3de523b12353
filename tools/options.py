"""The flags that several commands take, so that each is spelled and explained once.

A flag is a decorator for a command. A type is a function, whose ValueError click turns into a
usage error.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any

import click
from click import option
from click.core import ParameterSource

from runtally.drivers.prices import likely_per_token, load_rates
from runtally.drivers.reading import open_remote
from runtally.journal import Journal
from runtally.journal.events import Rate
from runtally.projections.costs import Rates
from runtally.tools.output import Result, warn
from runtally.tools.paths import journal_name

FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=0)
Command = Callable[..., Result]
Decorator = Callable[[Command], Command]


def day(text: str) -> date:
    """click.DateTime would need a format for each of the forms that ISO 8601 allows."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date written as YYYY-MM-DD.") from None


def time(text: str) -> datetime:
    try:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as 2026-01-31T09:30:00.") from None


def seq_or_time(text: str) -> int | datetime:
    return int(text) if text.isdecimal() else time(text)


def seq_or_end(text: str) -> int | datetime:
    """For the end of a range, in which a day counts whole."""
    with suppress(ValueError):
        if not text.isdecimal():
            return datetime.combine(day(text), datetime.max.time(), UTC)
    return seq_or_time(text)


def cents(text: str) -> int:
    found = re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]{1,2})?)", text)
    if not found or not Decimal(found[1]):
        raise ValueError(f"{text!r} is not an amount above zero, written like 20.00.")
    return int(Decimal(found[1]) * 100)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that gives a command all these flags, in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


def wants_json() -> bool:
    """For the few commands that must refuse --json, or print elsewhere while they work."""
    return bool(click.get_current_context().meta["json"])


def _open_journal(context: click.Context, flag: click.Parameter, folder: str) -> Journal:
    remote = "://" in folder
    if remote and flag.metavar == "DIR":
        raise click.BadParameter("this command needs a folder on this machine, and not a URL.")
    journal = open_remote(folder) if remote else Journal(folder)
    if context.get_parameter_source("journal") is ParameterSource.COMMANDLINE:
        context.meta["typed_journal"] = journal_name(journal) if remote else folder
    return journal


_journal = partial(
    option,
    "--journal",
    envvar="RUNTALLY_JOURNAL",
    default=".runtally",
    callback=_open_journal,
    help="The journal folder. Default: $RUNTALLY_JOURNAL, else ./.runtally.",
)
only_json = option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _flag, given: context.meta.update(json=given),
    help="Print one JSON document.",
)
only_journal = _journal(metavar="DIR")
journal_and_json = together(only_journal, only_json)
journal_or_url_and_json = together(_journal(metavar="DIR|URL"), only_json)

scheduler = option("--scheduler", metavar="ADDRESS", help="Read the streams on this Dask cluster.")
no_cache = option("--no-cache", is_flag=True, help="Ignore the cache, and check every hash again.")


def warn_of_rates(own: Iterable[Rate]) -> None:
    """A command that takes `rate_file` calls this once it has read it, since it may be a pipe."""
    for words in likely_per_token(own):
        warn(f"warning: {words}")


def _loaded_rates(_context: click.Context, _flag: click.Parameter, path: Path | None) -> Rates:
    loaded = load_rates(path)
    warn_of_rates(loaded.own)
    return loaded


_rates = partial(option, "--rates", type=FILE, help="Your own prices, to use before list prices.")
rates = _rates(callback=_loaded_rates)
rate_file = _rates()


def period(command: Command) -> Command:
    """Gives the command `period`: the first and the last day that --from and --to allow."""

    @option("--from", "first", type=day, metavar="YYYY-MM-DD", help="The first UTC day to count.")
    @option("--to", "last", type=day, metavar="YYYY-MM-DD", help="The last UTC day to count.")
    @wraps(command)
    def with_period(first: date | None, last: date | None, **rest: Any) -> Result:
        if first and last and first > last:
            raise click.UsageError("--from is after --to.")
        return command(period=(first or date.min, last or date.max), **rest)

    return with_period


date_order_and_decimal = together(
    option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether 03/04/2026 has its day or its month first, if the file does not show.",
    ),
    option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark in 1,234 or 1.234, if the file does not show.",
    ),
)

base_url = option(
    "--base-url", metavar="URL", help="Send model calls here. Write it as the vendor's SDK would."
)
config_and_dotenv = together(
    option("--config", type=FILE, help="A settings file. Default: ./runtally.toml, if it exists."),
    option("--dotenv", type=FILE, help="A file of NAME=value lines, for keys and variables."),
)
play_settings = together(
    option(
        "--model", metavar="SPEC", help="Who plays, such as openai:gpt-5 or anthropic-agent:sonnet."
    ),
    base_url,
    option("--service-tier", metavar="TIER", help="The provider's service tier to ask for."),
    option("--max-usd", metavar="USD", help="The most that one run may spend."),
    rate_file,
    config_and_dotenv,
)

sign_and_timestamp = together(
    option("--sign", type=FILE, metavar="KEY", help="Sign it with this SSH key."),
    option("--timestamp", metavar="URL", help="Have this RFC 3161 authority attest the time."),
)

yes = option("--yes", is_flag=True, help="Agree to pay without being asked.")
game = partial(option, "--game", metavar="NAME", help="The game whose wallet and builds to use.")


def port(default: int) -> Decorator:
    words = f"The port to listen on. With 0, any free one. Default: {default}."
    return option("--port", type=click.IntRange(0, 65535), metavar="N", default=default, help=words)


def host_and_game(*, required: bool = True) -> Decorator:
    words = "The host's address. Its token is read from $RUNTALLY_HOST_TOKEN."
    host = option("--host", "url", metavar="URL", required=required, help=words)
    return together(host, game(required=required))
