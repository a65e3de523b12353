"""A JSONL file's lines as rows, and the times that they hold."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from runtally.drivers.imports._rows import LogRow, digest
from runtally.drivers.tables import DateOrder, date_readings, text_lines, usual_order
from runtally.drivers.usage import Json
from runtally.journal import BadInput

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_canonical = msgspec.json.Encoder(order="sorted").encode


def json_rows(path: Path, read: Callable[[LogRow, Json], LogRow]) -> Iterator[LogRow]:
    """`read` fills in a row from its object, or raises ValueError with the reason."""
    for number, line in enumerate(text_lines(path), 1):
        if not (line := line.strip()):
            continue
        try:
            found = json_object(line)
            row = read(LogRow(number, _digest(found, line)), found)
        except (ValueError, ArithmeticError) as error:
            row = LogRow(number, digest(line.encode()), problem=str(error))
        except BadInput as error:
            raise BadInput(f"{path}, line {number}: {error}", code=error.code) from None
        yield row


def json_objects(path: Path) -> Iterator[Json]:
    """Those that can be read."""
    for line in text_lines(path):
        with suppress(ValueError):
            yield json_object(line)


def json_object(text: str) -> Json:
    try:
        try:
            found = _decode(text)
        except msgspec.DecodeError:  # Python and JavaScript log NaN and half a surrogate pair.
            found = json.loads(text, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("it is not whole JSON") from None
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


def _digest(found: Json, line: str) -> bytes:
    try:
        return digest(_canonical(found))  # so that spacing and the order of keys do not matter
    except (ValueError, RecursionError):
        return digest(line.encode())


class Times:
    """Reads a file's times. As in a table, the other rows settle 03/04/2026 if they can."""

    def __init__(
        self, path: Path, stated: DateOrder | None, time_of: Callable[[Json], Any]
    ) -> None:
        self._path, self._stated, self._time_of = path, stated, time_of

    def read(self, value: Any) -> datetime:
        readings = date_readings(str(value))
        times = {time for way, time in readings.items() if self._stated in (None, way)}
        if not times:
            raise ValueError(f"its time is {str(value)[:60]!r}, which is not a date")
        if len(times) == 1:
            return times.pop()
        ways = self._shown or {way for way in readings if way == usual_order(str(value))}
        if len(ways) == 1:
            return readings[next(iter(ways))]
        raise BadInput(
            f"The time {value!r} is ambiguous, and the rest of the file does not settle it. "
            "Pass --date-order dmy if its day comes first, or --date-order mdy.",
            code="ambiguous_date",
        )

    @cached_property
    def _shown(self) -> set[DateOrder]:
        found = (date_readings(str(self._time_of(each))) for each in json_objects(self._path))
        return {way for ways in found if len(ways) == 1 for way in ways}
