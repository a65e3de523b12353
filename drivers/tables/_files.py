"""The cells of a text file or a workbook, a line at a time, before anything is known of them."""

import codecs
import csv
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

from runtally.drivers.files import encoding_of
from runtally.journal import BadInput

DASHES = {"-", "--", "–", "—"}
BLANKS = {"", "null", "none", "n/a", *DASHES}
DELIMITERS = ",;\t|"
MAX_LINE_CHARS = 4 << 20
MAX_WORKBOOK_BYTES = 1 << 30  # once unpacked

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Figure(str):
    """A workbook's number. Its point is a decimal point wherever the workbook was saved."""


class RawLine(NamedTuple):
    number: int
    cells: list[str]
    # False where the file stops with no line end, as a cut download does.
    ended: bool = True


def is_workbook(path: Path) -> bool:
    with _reading(path), path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_EXCEL:
        raise BadInput(f"{path} is an old or locked Excel file. Save it as .xlsx or CSV.")
    return start == _ZIP


def text_lines(path: Path) -> Iterator[str]:
    """Each line with `\\n` for its end, in whichever encoding the file was saved."""
    with _reading(path), path.open(encoding=_encoding(path), errors="replace") as file:
        while line := file.readline(MAX_LINE_CHARS + 1):
            if len(line) > MAX_LINE_CHARS:
                raise BadInput(f"{path} has a line over the limit of 4 million characters.")
            yield line.lstrip("\ufeff")


def first_character(path: Path) -> str:
    """Enough to tell JSON from a table, however long its first line."""
    with _reading(path), path.open(encoding=_encoding(path), errors="replace") as file:
        return file.read(4096).lstrip("\ufeff \t\n")[:1]


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells, so that a stray quote in a title cannot swallow the header."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def delimited_lines(path: Path, delimiter: str, after: int) -> Iterator[RawLine]:
    last = ""

    def lines() -> Iterator[str]:
        nonlocal last
        in_quotes = False
        for last in islice(text_lines(path), after, None):
            in_quotes ^= last.count('"') % 2 == 1
            # A space after a closing quote would be an error to a strict reader.
            yield last if in_quotes else last.rstrip(" \n") + "\n"

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = after + 1
    try:
        for cells in reader:
            yield RawLine(number, cells, last.endswith("\n"))
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{path}, line {number}: a quote is out of place or a cell is too long ({error}). "
            "Mend the line, or download the file again."
        ) from error


def sheet_lines(path: Path, only: str | None = None) -> Iterator[tuple[str, Iterator[RawLine]]]:
    """Each sheet's name and lines."""
    import openpyxl

    with _reading(path), path.open("rb") as file:
        with _unpacking(path):
            _check_size(path, file)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                if only in (None, sheet.title):
                    sheet.reset_dimensions()  # some programs write a wrong size
                    yield sheet.title, _lines(path, sheet.iter_rows(values_only=True))


def _lines(path: Path, rows: Iterator[tuple[object, ...]]) -> Iterator[RawLine]:
    number = 0
    while True:
        with _unpacking(path):
            row = next(rows, None)
        if row is None:
            return
        number += 1
        yield RawLine(number, [_cell(value) for value in row])


def _cell(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A spreadsheet keeps 15 digits; the rest is the noise of binary fractions.
        return Figure(f"{Decimal(f'{value:.15g}'):f}" if isinstance(value, float) else value)
    return "" if value is None else str(value)


def _check_size(path: Path, file: IO[bytes]) -> None:
    with ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise BadInput(f"{path} unpacks to over the limit of 1 GiB. Save it as CSV.")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
        encoding = encoding_of(start)
        if encoding != "utf-8-sig" or start.startswith(codecs.BOM_UTF8):
            return encoding
        # The one accent that shows Windows-1252 may be on the last line.
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            decoder.decode(start)
            while block := file.read(1 << 20):
                decoder.decode(block)
        except UnicodeDecodeError:
            return "cp1252"
    return encoding


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error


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


def trimmed(cell: str) -> str:
    # Spreadsheets mark a cell as text with a leading apostrophe.
    return cell if isinstance(cell, Figure) else cell.strip().removeprefix("'")
