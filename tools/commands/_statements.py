"""The statements and filters that `reconcile`, `correct gap` and `close` all take."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Any

import click

from runtally.drivers.statements import Selection, read_statements
from runtally.drivers.tables import Spelling
from runtally.journal import BadInput
from runtally.projections.audit import Bill
from runtally.projections.wallet import WalletStatement
from runtally.tools.options import FILE, date_order_and_decimal, period, together
from runtally.tools.output import Result

_FILTERS = {
    "key": "Only the rows of this API key, by its name or id. May be repeated.",
    "workspace": "Only the rows of this workspace. May be repeated.",
    "project": "Only the rows of this project or sub-account. May be repeated.",
    "provider": "In a FOCUS file, only this provider's rows.",
    "service": "In a FOCUS file, only this service's rows.",
}


@dataclass(frozen=True)
class StatementFiles:
    paths: tuple[Path, ...]
    period: tuple[date, date]
    owners: dict[str, Any]
    spelling: Spelling

    def read(self) -> Bill | WalletStatement:
        if not self.paths:
            raise click.UsageError("Give a STATEMENT: a cost or usage export from your provider.")
        return read_statements(self.paths, Selection(*self.period, self.owners), self.spelling)

    def read_bill(self) -> Bill:
        if isinstance(bill := self.read(), Bill):
            return bill
        message = f"{self.paths[0]} is a wallet's statement. Give it to `runtally reconcile`."
        raise BadInput(message, code="unknown_columns")


def statement_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Gives the command `statements`, a `StatementFiles`."""

    @wraps(command)
    def with_statements(paths: tuple[Path, ...], period: tuple[date, date], **rest: Any) -> Result:
        owners = {name: rest.pop(name) for name in _FILTERS}
        spelling = Spelling(rest.pop("date_order"), rest.pop("decimal"))
        return command(statements=StatementFiles(paths, period, owners, spelling), **rest)

    paths = click.argument("paths", metavar="STATEMENT...", nargs=-1, type=FILE)
    filters = (
        click.option(f"--{name}", metavar="NAME", multiple=True, help=words)
        for name, words in _FILTERS.items()
    )
    return together(paths, period, *filters, date_order_and_decimal)(with_statements)
