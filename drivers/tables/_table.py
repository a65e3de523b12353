"""A table's rows, whose cells are read as text, numbers, money or dates.

A blank cell or an absent column reads as None. A cell or a row that cannot be read raises `BadRow`,
and the rows after it can still be read. Any other `BadInput` is about the whole file, such as
03/04/2026 where neither another cell nor the `Spelling` shows whether the day comes first.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from runtally.drivers.files import BAD_BYTE, NOT_TEXT
from runtally.drivers.tables._cells import BLANKS, DASHES, Header, RawLine, column_key, trimmed
from runtally.drivers.tables._dates import DateOrder, date_readings, usual_order
from runtally.drivers.tables._numbers import (
    MAX_DIGITS,
    DecimalMark,
    number_readings,
    other_currency,
)
from runtally.drivers.tables._totals import data_lines
from runtally.journal import BadInput


class Spelling(NamedTuple):
    """How a file writes dates and numbers, as given by `--date-order` and `--decimal`."""

    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


UNSTATED = Spelling()


@dataclass
class Table:
    path: Path
    header: Header
    lines: Callable[[], Iterator[RawLine]]
    spelling: Spelling
    delimiter: str | None
    unit: str = "line"  # What a message calls a row.
    _shown: dict[tuple[object, str], set[str]] = field(default_factory=dict)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, line) for line in data_lines(self.lines, self.header))

    def shown(self, read: Callable[[str], Mapping[Any, object]], column: str) -> set[str]:
        """The ways of writing that the column's cells prove, or else that any cell does.

        This takes another pass over the file, so it is asked only when a cell is ambiguous.
        """
        if (read, column) not in self._shown:
            places = self.header.places[column_key(column)]
            here = (row.cells[at] for row in self for at in places if at < len(row.cells))
            anywhere = (cell for row in self for cell in row.cells)
            self._shown[read, column] = _proven(read, here) or _proven(read, anywhere)
        return self._shown[read, column]


def _proven(read: Callable[[str], Mapping[Any, object]], cells: Iterable[str]) -> set[str]:
    readings = map(read, map(trimmed, cells))
    return {way for ways in readings if len(ways) == 1 for way in ways}


_Way = TypeVar("_Way", bound=str)
_Value = TypeVar("_Value")


class BadRow(BadInput):
    code = "bad_row"

    def __init__(self, place: str, reason: str) -> None:
        super().__init__(f"{place}: {reason}. Correct that row, or export the file again.")
        self.reason = reason


class Row:
    def __init__(self, table: Table, line: RawLine) -> None:
        self.table = table
        self.line = line.number
        self.cells, self.ended = line.cells, line.ended
        width = len(table.header.names)
        self._flaw = None
        if len(line.cells) != width and any(map(BAD_BYTE.search, line.cells)):
            self._flaw = NOT_TEXT
        elif table.delimiter and any(cell.strip() for cell in line.cells[width:]):
            self._flaw = f"it has {len(line.cells)} cells, and the header has {width}"
        elif len(line.cells) < width and not line.ended:
            self._flaw = "the file stops in the middle of it"

    @property
    def place(self) -> str:
        return f"{self.table.path}, {self.table.unit} {self.line}"

    def error(self, reason: str) -> BadRow:
        return BadRow(self.place, reason)

    def text(self, column: str) -> str | None:
        cell = self._cell(column)
        return None if cell.lower() in BLANKS else cell

    def is_dash(self, column: str) -> bool:
        """Blank in the way that says "none" rather than "not known"."""
        return self._cell(column) in DASHES

    def number(self, column: str) -> Decimal | None:
        """With the decimal places that it was written with."""
        return self._figure(column, whole=False)

    def money(self, column: str) -> Decimal | None:
        """US dollars. The sign of another currency refuses the file."""
        if currency := other_currency(self.text(column) or ""):
            raise not_dollars(self.place, currency)
        return self.number(column)

    def count(self, column: str) -> int | None:
        value = self._figure(column, whole=True)
        if value is not None and (value < 0 or value != int(value)):
            raise self._unreadable(column, "a whole number of zero or more")
        return None if value is None else int(value)

    def moment(self, column: str) -> datetime | None:
        """In UTC. A date alone is its midnight."""
        if (cell := self.text(column)) is None:
            return None
        readings = date_readings(cell)
        stated, usual = self.table.spelling.date_order, usual_order(cell)
        return self._settle(column, readings, date_readings, "a date", stated, usual)

    def _cell(self, column: str) -> str:
        if self._flaw:
            raise self.error(self._flaw)
        places = self.table.header.places.get(column_key(column), ())
        cells = {trimmed(self.cells[place]) for place in places if place < len(self.cells)}
        if len(cells) > 1:
            raise self.error(f"two columns are named {column}, and they differ")
        cell = cells.pop() if cells else ""
        if not cell.isascii() and BAD_BYTE.search(cell):
            raise self.error(NOT_TEXT)
        return cell

    def _figure(self, column: str, *, whole: bool) -> Decimal | None:
        if (cell := self.text(column)) is None:
            places = self.table.header.places.get(column_key(column))
            if places and self.table.delimiter and places[0] >= len(self.cells):
                raise self.error(f"it ends before its {column}")
            return None
        if cell.isascii() and cell.isdecimal() and len(cell) <= MAX_DIGITS:  # as most cells are
            return Decimal(cell)
        readings = number_readings(cell)
        wholes = [mark for mark, value in readings.items() if whole and value == int(value)]
        # Where the comma is the decimal mark, spreadsheets do not put it between cells too.
        usual = "point" if self.table.delimiter == "," and (whole or "," not in cell) else None
        usual = usual or (wholes[0] if len(wholes) == 1 else None)
        stated = self.table.spelling.decimal
        return self._settle(column, readings, number_readings, "a number", stated, usual)

    def _settle(
        self,
        column: str,
        readings: Mapping[_Way, _Value],
        read: Callable[[str], Mapping[_Way, object]],
        kind: str,
        stated: str | None,
        usual: str | None,
    ) -> _Value:
        values = {str(way): value for way, value in readings.items() if stated in (None, way)}
        if not values:
            raise self._unreadable(column, f"{kind} written as {stated}" if readings else kind)
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        shown = self.table.shown(read, column) or ({usual} if usual else set())
        if len(shown) == 1:
            return values[next(iter(shown))]
        flag = "--date-order" if read is date_readings else "--decimal"
        choices = " or ".join(f"{flag} {way} for {_plain(value)}" for way, value in values.items())
        raise BadInput(
            f"{self.place}: {column} {self.text(column)!r} is ambiguous, "
            f"and the rest of the file does not settle it. Pass {choices}.",
            code="ambiguous_date" if read is date_readings else "ambiguous_number",
        )

    def _unreadable(self, column: str, kind: str) -> BadRow:
        return self.error(f"{column} is {(self.text(column) or '')[:60]!r}, which is not {kind}")


def not_dollars(where: str, currency: str) -> BadInput:
    return BadInput(
        f"{where} is in {currency}, and runtally converts no currency. Export it in US dollars.",
        code="other_currency",
    )


def _plain(value: object) -> str:
    return f"{value.day} {value:%B %Y}" if isinstance(value, datetime) else str(value)
