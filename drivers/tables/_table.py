"""A table in a CSV, TSV or .xlsx file, as a person saved it, read in constant memory.

    table = open_table(path, lambda header: "model" in header, spelling)
    for row in table:
        row.line, row.text("model"), row.moment("created_at"), row.count("input_tokens")

The header is the first line that the function accepts; `NoHeader` is raised if none is. Column
names are compared without case, spaces or punctuation, so `cost_usd` finds "Cost (USD)";
`table.header.names` has them as written. Blank rows, total rows and repeats of the header are
passed over. A blank cell or an absent column reads as None.

A cell or a row that cannot be read raises `BadRow`, which names its line; the rows after it can
still be read. Any other `BadInput` is about the whole file, such as 03/04/2026 where no other
cell shows whether the day comes first. `spelling` settles that, and comes from the flags in
`tools/_table_options.py`. `_files.text_lines` reads other text, such as JSONL, in any encoding.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from runtally.drivers.tables import _files as files
from runtally.drivers.tables._dates import Order
from runtally.drivers.tables._files import Line
from runtally.drivers.tables._header import Header, column_key
from runtally.drivers.tables._numbers import Mark
from runtally.drivers.tables._row import BadRow, Row, trimmed
from runtally.drivers.tables._totals import data_lines, is_total
from runtally.journal import BadInput

__all__ = [
    "UNSTATED",
    "BadRow",
    "Header",
    "NoHeader",
    "Row",
    "Spelling",
    "Table",
    "column_key",
    "is_total",
    "open_table",
]

MAX_TITLE_LINES = 50


class Spelling(NamedTuple):
    """What the person has said of a file that does not show it."""

    date_order: Order | None = None
    decimal: Mark | None = None


UNSTATED = Spelling()


class NoHeader(BadInput):
    code = "unknown_columns"


class Table:
    def __init__(
        self,
        path: Path,
        header: Header,
        lines: Callable[[], Iterator[Line]],
        spelling: Spelling,
        delimiter: str | None,
    ) -> None:
        self.path = path
        self.header = header
        self.spelling = spelling
        self.delimiter = delimiter
        self._lines = lines
        self._shown: dict[tuple[object, str], set[str]] = {}

    def __iter__(self) -> Iterator[Row]:
        return (Row(self, line) for line in data_lines(self._lines, self.header))

    def shown(self, read: Callable[[str], Mapping[Any, object]], column: str) -> set[str]:
        """The ways of writing that the column's cells prove, or else that any cell does."""
        if (read, column) not in self._shown:
            places = self.header.places[column_key(column)]
            here, anywhere = set[str](), set[str]()
            for row in self:
                for place, cell in enumerate(row.cells):
                    if len(ways := read(trimmed(cell))) == 1:
                        (here if place in places else anywhere).update(ways)
            self._shown[read, column] = here or anywhere
        return self._shown[read, column]


def open_table(
    path: Path, is_header: Callable[[Header], object], spelling: Spelling = UNSTATED
) -> Table:
    find = _sheets if files.is_workbook(path) else _delimited
    tables = list(find(path, is_header, spelling))
    if len(tables) > 1:
        raise BadInput(f"{path} has {len(tables)} sheets of such rows. Save each as its own file.")
    if not tables:
        raise NoHeader(f"{path} has no header with the columns needed in its first 50 lines.")
    return tables[0]


def _delimited(
    path: Path, is_header: Callable[[Header], object], spelling: Spelling
) -> Iterator[Table]:
    for number, line in enumerate(islice(files.text_lines(path), MAX_TITLE_LINES), 1):
        for delimiter in sorted(files.DELIMITERS, key=line.count, reverse=True):
            if is_header(header := Header(files.split(line, delimiter))):
                lines = partial(files.delimited_lines, path, delimiter, number)
                yield Table(path, header, lines, spelling, delimiter)
                return


def _sheets(
    path: Path, is_header: Callable[[Header], object], spelling: Spelling
) -> Iterator[Table]:
    for name, lines in files.sheet_lines(path):
        for line in islice(lines, MAX_TITLE_LINES):
            if is_header(header := Header(line.cells)):
                yield Table(path, header, partial(_below, path, name, line.number), spelling, None)
                break


def _below(path: Path, sheet: str, number: int) -> Iterator[Line]:
    for _, lines in files.sheet_lines(path, sheet):
        yield from islice(lines, number, None)
