"""The statements and filters that `reconcile`, `correct gap` and `close` all take."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from runtally.drivers.statements import MAPPED_FIELDS, Reading, Selection, read_statements
from runtally.drivers.tables import Spelling
from runtally.journal import BadInput
from runtally.projections.audit import Bill
from runtally.projections.wallet import WalletStatement
from runtally.tools.options import FILE, date_order_and_decimal, period, together
from runtally.tools.output import Result, warn

_Value = TypeVar("_Value")
_FILTERS = {
    "key": "Only the rows of this API key, by its name or id. May be repeated.",
    "workspace": "Only the rows of this workspace. May be repeated.",
    "project": "Only the rows of this project or sub-account. May be repeated.",
    "provider": "In a FOCUS file, only this provider's rows. With --map, who sent the bill.",
    "service": "In a cloud's bill, only this service's rows.",
}


@dataclass(frozen=True)
class StatementFiles:
    paths: tuple[Path, ...]
    period: tuple[date, date]
    owners: dict[str, Any]
    reading: Reading

    def read(self) -> Bill | WalletStatement:
        if not self.paths:
            raise click.UsageError("Give a STATEMENT: a cost or usage export from your provider.")
        bill = read_statements(self.paths, Selection(*self.period, self.owners), self.reading)
        used = {c for s in bill.statements for c in s.fx or ()} if isinstance(bill, Bill) else set()
        for currency in sorted(self.reading.fx.keys() - used):
            warn(f"warning: no amount was read as {currency}, so its --fx was not used.")
        return bill

    def read_bill(self) -> Bill:
        if isinstance(bill := self.read(), Bill):
            return bill
        message = f"{self.paths[0]} is a wallet's statement. Give it to `runtally reconcile`."
        raise BadInput(message, code="unknown_columns")


def _exchange_rate(text: str) -> tuple[str, Decimal]:
    found = re.fullmatch(r"([A-Z]{3})=([0-9]{1,6}(\.[0-9]{1,20})?)", text.upper().replace(" ", ""))
    if not found or not Decimal(found[2]) or found[1] == "USD":
        raise ValueError(f"{text!r} is not a currency and the dollars for one, as in EUR=1.10.")
    return found[1], Decimal(found[2])


def _field_and_column(text: str) -> tuple[str, str]:
    field, _, column = (part.strip() for part in text.partition("="))
    if field not in MAPPED_FIELDS or not column:
        raise ValueError(f"{text!r} is not FIELD=NAME. The fields are {', '.join(MAPPED_FIELDS)}.")
    return field, column


def _each_once(flag: str, pairs: Sequence[tuple[str, _Value]]) -> dict[str, _Value]:
    if len(dict(pairs)) < len(set(pairs)):
        raise click.UsageError(f"{flag} gives one name two values.")
    return dict(pairs)


def _sender(columns: dict[str, str], owners: dict[str, Any]) -> str | None:
    """Where no column names the provider, --provider says who it is, and is not a filter."""
    if not {"time", "cost"} <= columns.keys():
        raise click.UsageError("--map needs both time=NAME and cost=NAME.")
    if "provider" in columns:
        return None
    if len(names := owners.pop("provider")) != 1:
        raise click.UsageError("Say who sent the bill: --provider NAME, or --map provider=NAME.")
    return str(names[0])


def statement_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Gives the command `statements`, a `StatementFiles`."""

    @wraps(command)
    def with_statements(paths: tuple[Path, ...], period: tuple[date, date], **rest: Any) -> Result:
        owners = {name: rest.pop(name) for name in _FILTERS}
        spelling = Spelling(rest.pop("date_order"), rest.pop("decimal"))
        fx, columns = _each_once("--fx", rest.pop("fx")), _each_once("--map", rest.pop("map"))
        reading = Reading(spelling, fx, columns, _sender(columns, owners) if columns else None)
        return command(statements=StatementFiles(paths, period, owners, reading), **rest)

    paths = click.argument("paths", metavar="STATEMENT...", nargs=-1, type=FILE)
    filters = (
        click.option(f"--{name}", metavar="NAME", multiple=True, help=words)
        for name, words in _FILTERS.items()
    )
    mapped = click.option(
        "--map",
        type=_field_and_column,
        metavar="FIELD=NAME",
        multiple=True,
        help=f"For any other table, the column of a field: {', '.join(MAPPED_FIELDS)}.",
    )
    fx = click.option(
        "--fx",
        type=_exchange_rate,
        metavar="CODE=USD",
        multiple=True,
        help="The dollars for one unit of another currency, as in EUR=1.10.",
    )
    return together(paths, period, *filters, mapped, fx, date_order_and_decimal)(with_statements)
