"""A file's JSON objects as rows, and the times that they hold."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from runtally.drivers.files import BAD_BYTE, NOT_TEXT, InputFile
from runtally.drivers.imports._json_values import json_texts
from runtally.drivers.imports._rows import Alias, LogRow, digest, misreadings
from runtally.drivers.tables import DateOrder, date_readings, usual_order
from runtally.drivers.usage import Json
from runtally.journal import BadInput

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_canonical = msgspec.json.Encoder(order="sorted").encode


class JsonReading:
    """What is made of a file's objects. By itself, it finds no call."""

    # Where there are any, a whole line with none of them is not a call.
    needles: Sequence[str] = ()

    def rows_in(self, found: Json) -> Sequence[Json] | None:
        """The rows inside an object that only holds others."""
        return None

    def read(self, line: int, found: Json, source: str | None) -> Iterable[LogRow]:
        """`source` is its text, unless it was inside another. ValueError gives the reason."""
        return (LogRow(line),)

    def response_id(self, found: Json) -> str | None:
        return None

    def finish(self, line: int) -> Iterable[LogRow]:
        return ()


def json_rows(file: InputFile, reading: JsonReading) -> Iterator[LogRow]:
    line = 0
    try:
        for line, text in json_texts(file):
            if reading.needles and _is_idle(text, reading.needles):
                yield LogRow(line)
            elif text := text.strip():
                yield from _rows(reading, line, text)
        yield from reading.finish(line)
    except BadInput as error:
        if str(file.path) in str(error):
            raise
        raise BadInput(f"{file.path}, line {line}: {error}", code=error.code) from None


def _is_idle(text: str, needles: Sequence[str]) -> bool:
    return text[0] == "{" and text.endswith("}\n") and not any(map(text.__contains__, needles))


def _rows(reading: JsonReading, line: int, text: str) -> Iterator[LogRow]:
    marked = not text.isascii() and BAD_BYTE.search(text)
    try:
        found = json_object(text)
        if (inside := reading.rows_in(found)) is None:
            if marked:
                raise ValueError(NOT_TEXT)
            yield from reading.read(line, found, text)
            return
    except (ValueError, ArithmeticError) as error:
        content = digest(text.encode(errors="surrogateescape"))
        aliases = misread(text, reading.response_id)
        yield LogRow(line, content, problem=NOT_TEXT if marked else str(error), aliases=aliases)
        return
    for each in inside:
        try:
            if marked and BAD_BYTE.search(json.dumps(each, ensure_ascii=False, default=str)):
                raise ValueError(NOT_TEXT)
            yield from reading.read(line, each, None)
        except (ValueError, ArithmeticError) as error:
            yield LogRow(line, json_digest(each), problem=str(error))


def misread(text: str | None, response_id: Callable[[Json], str | None]) -> Iterable[Alias]:
    def aliases(line: str) -> Iterator[Alias]:
        for (old,) in misreadings([line]):
            with suppress(ValueError):
                found = json_object(old)
                yield json_digest(found, old), response_id(found)

    return () if text is None or text.isascii() else aliases(text)


def json_objects(file: InputFile, reading: JsonReading) -> Iterator[Json]:
    """The rows that can be read."""
    for _, text in json_texts(file):
        with suppress(ValueError):
            found = json_object(BAD_BYTE.sub("?", text))
            yield from [found] if (inside := reading.rows_in(found)) is None else inside


def json_object(text: str) -> Json:
    try:
        try:
            found = _decode(text)
        except (
            msgspec.DecodeError,
            UnicodeEncodeError,
        ):  # Python and JavaScript log NaN and half a surrogate pair.
            found = json.loads(text, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("it is not whole JSON") from None
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


def json_digest(found: object, text: str | None = None) -> bytes:
    try:
        return digest(_canonical(found))  # so that spacing and the order of keys do not matter
    except (ValueError, RecursionError):
        return digest((text or ascii(found)).encode())


@dataclass
class Times:
    """Reads a file's times. As in a table, the other rows settle 03/04/2026 if they can."""

    stated: DateOrder | None
    every_time: Callable[[], Iterable[object]]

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
        found = (date_readings(str(each)) for each in self.every_time())
        return {way for ways in found if len(ways) == 1 for way in ways}
