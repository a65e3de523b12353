"""The options that several commands take, so that each is spelled and explained once."""

from datetime import date
from functools import partial
from pathlib import Path

import click

from runtally.drivers.prices import load_rates
from runtally.drivers.reading import open_remote
from runtally.journal import Journal

FILE = click.Path(dir_okay=False, path_type=Path)


class Day(click.ParamType[date]):
    name = "YYYY-MM-DD"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> date:
        try:
            return value if isinstance(value, date) else date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a date written as YYYY-MM-DD.", param, ctx)


class Count(click.ParamType[int]):
    """Like click's IntRange, which would print its bounds in every line of --help."""

    name = "N"

    def __init__(self, least: int = 0, most: int = 10**15) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        try:
            number = int(str(value))
        except ValueError:
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        if number < self._least:
            self.fail(f"it must be at least {self._least}.", param, ctx)
        if number > self._most:
            self.fail(f"it must be at most {self._most:,}.", param, ctx)
        return number


def _open_journal(_context: click.Context, option: click.Parameter, folder: str) -> Journal:
    if "://" not in folder:
        return Journal(folder)
    if option.metavar == "DIR":
        raise click.BadParameter("this command needs a folder on this machine, and not a URL.")
    return open_remote(folder)


_journal = partial(
    click.option,
    "--journal",
    envvar="RUNTALLY_JOURNAL",
    default=".runtally",
    callback=_open_journal,
    help="The journal folder. Default: $RUNTALLY_JOURNAL, else ./.runtally.",
)
journal_option = _journal(metavar="DIR")
journal_or_url_option = _journal(metavar="DIR|URL")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read the streams on this Dask cluster."
)
no_cache_option = click.option("--no-cache", is_flag=True, help="Check every hash again.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
rates_option = click.option(
    "--rates",
    type=FILE,
    callback=lambda _context, _option, path: load_rates(path),
    help="Your own prices, which come before list prices.",
)
from_option = click.option("--from", "first_day", type=Day(), help="The first UTC day to count.")
to_option = click.option("--to", "last_day", type=Day(), help="The last UTC day to count.")


def period(first_day: date | None, last_day: date | None) -> tuple[date, date]:
    first_day, last_day = first_day or date.min, last_day or date.max
    if first_day > last_day:
        raise click.UsageError("--from is after --to.", click.get_current_context())
    return first_day, last_day
