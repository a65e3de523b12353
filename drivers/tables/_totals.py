"""Rows that are not data: blank ones, repeats of the header, and totals."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from runtally.drivers.tables._cells import BLANKS, Header, RawLine, trimmed
from runtally.drivers.tables._dates import date_readings
from runtally.drivers.tables._numbers import DecimalMark, number_readings

_TOTAL_WORD = r"((sub-? ?)?total(s|e|es)?|sum|(zwischen)?summe|gesamt\w*|ergebnis|totaal)"
_TOTAL = re.compile(rf"((grand|daily|day|monthly|month) )?{_TOTAL_WORD}:?", re.IGNORECASE)
_SPEAKS_OF_TOTAL = re.compile(rf"(.* )?{_TOTAL_WORD}([ :(].*)?", re.IGNORECASE)


def data_lines(lines: Callable[[], Iterator[RawLine]], header: Header) -> Iterator[RawLine]:
    def kept() -> Iterator[RawLine]:
        return (line for line in lines() if not _is_filler(line.cells, header))

    last = None
    for line in kept():
        if last:
            yield last
        last = line
    if last and not _is_bare_sum(last, kept):
        yield last


def is_total(name: str | None) -> bool:
    """For a subtotal that keeps its date, and has this in place of a model or a token type."""
    return bool(_TOTAL.fullmatch(name or ""))


def _is_filler(cells: Sequence[str], header: Header) -> bool:
    """A blank row, the header again, or a row of totals: figures, and no word but their label."""
    if cells and cells[0].strip() == header.names[0] and Header(cells).names == header.names:
        return True
    labels, figures = [], []
    for cell in map(trimmed, cells):
        if cell.lower() in BLANKS or cell.upper() == "USD":
            continue
        if _SPEAKS_OF_TOTAL.fullmatch(cell):
            labels.append(cell)
        elif number_readings(cell):
            figures.append(cell)
        else:
            return False
    # Beside a Unix time, "Total Recall" is a project.
    timed = any(len(cell) >= 10 and cell.isdecimal() and date_readings(cell) for cell in figures)
    return not figures or any(is_total(label) or not timed for label in labels)


def _is_bare_sum(last: RawLine, lines: Callable[[], Iterator[RawLine]]) -> bool:
    """A total with no label: it has only its columns' sums, and lacks a cell that all rows have."""
    figures = {place: number_readings(cell) for place, cell in _filled(last).items()}
    if not all(figures.values()):
        return False
    sums: dict[tuple[int, DecimalMark], Decimal] = {
        (place, mark): Decimal(0) for place, readings in figures.items() for mark in readings
    }
    always: set[int] | None = None
    # A second pass, which only a last row with nothing but numbers in it needs.
    for line in lines():
        if line.number < last.number:
            cells = _filled(line)
            always = set(cells) if always is None else always & cells.keys()
            for place, mark in sums:
                sums[place, mark] += number_readings(cells.get(place, "")).get(mark, 0)
    return bool(always and always - figures.keys()) and all(
        any(_rounds_to(sums[place, mark], shown) for mark, shown in readings.items())
        for place, readings in figures.items()
    )


def _filled(line: RawLine) -> dict[int, str]:
    cells = enumerate(map(trimmed, line.cells))
    return {place: cell for place, cell in cells if cell.lower() not in BLANKS}


def _rounds_to(exact: Decimal, shown: Decimal) -> bool:
    places = max(-int(shown.as_tuple().exponent), 2)
    return abs(exact - shown) <= Decimal(5).scaleb(-places - 1)
