"""Finding the table in a CSV, TSV or .xlsx file, below any titles."""

import csv
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from runtally.drivers.files import BAD_BYTE, InputFile
from runtally.drivers.tables._cells import Figure, Header, RawLine
from runtally.drivers.tables._table import UNSTATED, Spelling, Table
from runtally.journal import BadInput

MAX_TITLE_LINES = 50
MAX_WORKBOOK_BYTES = 1 << 30  # once unpacked
ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_IsHeader = Callable[[Header], object]


def open_table(
    file: InputFile, is_header: _IsHeader, spelling: Spelling = UNSTATED
) -> Table | None:
    """The table below the first line that `is_header` accepts, if there is one."""
    if file.start.startswith(_OLD_EXCEL):
        raise BadInput(f"{file.path} is an old or locked Excel file. Save it as .xlsx or CSV.")
    if file.start.startswith(ZIP):
        return _in_workbook(file, is_header, spelling)
    for number, line in enumerate(islice(file.lines(), MAX_TITLE_LINES), 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            if is_header(header := Header(_split(line, delimiter))):
                lines = partial(_delimited_lines, file, delimiter, number)
                return Table(file.path, header, lines, spelling, delimiter)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    """One line's cells, so that a stray quote in a title cannot swallow the header."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _delimited_lines(file: InputFile, delimiter: str, after: int) -> Iterator[RawLine]:
    last = ""

    def lines() -> Iterator[str]:
        nonlocal last
        in_quotes = False
        for last in islice(file.lines(), after, None):
            in_quotes ^= last.count('"') % 2 == 1
            # A space after a closing quote would be an error to a strict reader.
            yield last if in_quotes else last.rstrip(" \n") + "\n"

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = after + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cut = not last.endswith("\n") and number == after + reader.line_num
            if not (cut or BAD_BYTE.search(last)):
                raise BadInput(
                    f"{file.path}, line {number}: a quote is out of place or a cell is too long "
                    f"({error}). Correct the line, or download the file again."
                ) from error
            cells = [last]  # A bad byte or a cut inside quotes costs this row, and not the file.
        yield RawLine(number, cells, last.endswith("\n"))


def _in_workbook(file: InputFile, is_header: _IsHeader, spelling: Spelling) -> Table | None:
    import openpyxl

    path, tables = file.path, []
    with _unpacking(path), ZipFile(file.handle) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise BadInput(f"{path} unpacks to over the limit of 1 GiB. Save it as CSV.")
        book = openpyxl.load_workbook(file.handle, read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs write a wrong size.
        for line in islice(_sheet_lines(path, sheet, 0), MAX_TITLE_LINES):
            if is_header(header := Header(line.cells)):
                lines = partial(_sheet_lines, path, sheet, line.number)
                tables.append(Table(path, header, lines, spelling, None))
                break
    if len(tables) > 1:
        raise BadInput(f"{path} has {len(tables)} sheets of such rows. Save each as its own file.")
    return tables[0] if tables else None


def _sheet_lines(path: Path, sheet: Any, after: int) -> Iterator[RawLine]:
    rows = islice(enumerate(sheet.iter_rows(values_only=True), 1), after, None)
    while True:
        with _unpacking(path):
            number, row = next(rows, (0, None))
        if row is None:
            return
        yield RawLine(number, [_cell(value) for value in row])


def _cell(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A spreadsheet keeps 15 digits; the rest is the noise of binary fractions.
        return Figure(f"{Decimal(f'{value:.15g}'):f}" if isinstance(value, float) else value)
    return "" if value is None else str(value)


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            yield
    except BadInput:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise
        raise BadInput(
            f"{path} is not a readable .xlsx workbook. If it is a ZIP, unpack it; "
            "otherwise save it again as .xlsx or CSV."
        ) from error
