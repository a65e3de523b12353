"""A JSONL file's lines as rows, and the times that they hold."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from runtally.drivers.files import BAD_BYTE, NOT_TEXT, InputFile
from runtally.drivers.imports._rows import Alias, LogRow, digest, misreadings
from runtally.drivers.tables import DateOrder, date_readings, usual_order
from runtally.drivers.usage import Json
from runtally.journal import BadInput

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_canonical = msgspec.json.Encoder(order="sorted").encode


def json_rows(
    file: InputFile,
    read: Callable[[LogRow, Json], LogRow],
    response_id: Callable[[Json], str | None] = lambda _: None,
) -> Iterator[LogRow]:
    """`read` fills in a row from its object, or raises ValueError with the reason."""
    for number, line in enumerate(file.lines(), 1):
        if not (line := line.strip()):
            continue
        aliases = () if line.isascii() else _aliases(line, response_id)
        try:
            if aliases and BAD_BYTE.search(line):
                raise ValueError(NOT_TEXT)
            found = json_object(line)
            row = read(LogRow(number, _digest(found, line), aliases=aliases), found)
        except (ValueError, ArithmeticError) as error:
            content = digest(line.encode(errors="surrogateescape"))
            row = LogRow(number, content, problem=str(error), aliases=aliases)
        except BadInput as error:
            raise BadInput(f"{file.path}, line {number}: {error}", code=error.code) from None
        yield row


def _aliases(line: str, response_id: Callable[[Json], str | None]) -> Iterator[Alias]:
    for (text,) in misreadings([line]):
        with suppress(ValueError):
            found = json_object(text)
            yield _digest(found, text), response_id(found)


def json_objects(file: InputFile) -> Iterator[Json]:
    """Those that can be read."""
    for line in file.lines():
        with suppress(ValueError):
            yield json_object(BAD_BYTE.sub("?", line))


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


@dataclass
class Times:
    """Reads a file's times. As in a table, the other rows settle 03/04/2026 if they can."""

    file: InputFile
    stated: DateOrder | None
    time_of: Callable[[Json], Any]

    def read(self, value: Any) -> datetime:
        readings = date_readings(str(value))
        times = {time for way, time in readings.items() if self.stated in (None, way)}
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
        """This takes another pass over the file, so it is asked only when a time is ambiguous."""
        found = (date_readings(str(self.time_of(each))) for each in json_objects(self.file))
        return {way for ways in found if len(ways) == 1 for way in ways}
