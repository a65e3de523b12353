"""The statements and filters that `reconcile`, `correct gap` and `close` all take."""

from collections.abc import Callable
from datetime import date
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from runtally.drivers.statements import Selection, read_bill
from runtally.drivers.tables import DateOrder, DecimalMark, Spelling
from runtally.projections.audit import Bill
from runtally.tools.options import general as options
from runtally.tools.options.tables import date_order_option, decimal_option
from runtally.tools.output import Exit

BillReader = Callable[[], Bill]

_FILTERS = {
    "key": "Only the rows of this API key, by its name or id. May be repeated.",
    "workspace": "Only the rows of this workspace. May be repeated.",
    "project": "Only the rows of this project or sub-account. May be repeated.",
    "provider": "In a FOCUS file, only this provider's rows.",
    "service": "In a FOCUS file, only this service's rows.",
}


def statement_options(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """Gives the command `statements`, and `read_bill`, which reads them as the flags say."""

    @wraps(command)
    def with_bill(
        statements: tuple[Path, ...],
        first_day: date | None,
        last_day: date | None,
        date_order: DateOrder | None,
        decimal: DecimalMark | None,
        **rest: Any,
    ) -> Exit:
        owners = {name: rest.pop(name) for name in _FILTERS}
        selection = Selection(*options.period(first_day, last_day), owners)
        read = partial(_read, statements, selection, Spelling(date_order, decimal))
        return command(statements=statements, read_bill=read, **rest)

    decorators = [
        click.argument("statements", metavar="STATEMENT...", nargs=-1, type=options.FILE),
        options.from_option,
        options.to_option,
        *(
            click.option(f"--{name}", metavar="NAME", multiple=True, help=words)
            for name, words in _FILTERS.items()
        ),
        date_order_option,
        decimal_option,
    ]
    decorated: Callable[..., Exit] = with_bill
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def _read(statements: tuple[Path, ...], selection: Selection, spelling: Spelling) -> Bill:
    if not statements:
        message = "Give a STATEMENT: a cost or usage export from your provider."
        raise click.UsageError(message, click.get_current_context())
    return read_bill(statements, selection, spelling)
