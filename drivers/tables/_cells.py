"""A table's lines and header as text, before any cell is read as a number or a date."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

DASHES = {"-", "--", "–", "—"}
BLANKS = {"", "null", "none", "n/a", *DASHES}


class Figure(str):
    """A workbook's number. Its point is a decimal point wherever the workbook was saved."""


class RawLine(NamedTuple):
    number: int
    cells: list[str]
    # False where the file stops with no line end, as a cut download does.
    ended: bool = True


def trimmed(cell: str) -> str:
    # Spreadsheets mark a cell as text with a leading apostrophe.
    return cell if isinstance(cell, Figure) else cell.strip().removeprefix("'")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Names are compared without case, spaces or punctuation: `cost_usd` is "Cost (USD)"."""
    return re.sub(r"[\W_]", "", name).casefold()


class Header:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = [name.strip() for name in names]
        self.places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self.places.setdefault(column_key(name), []).append(place)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.places
