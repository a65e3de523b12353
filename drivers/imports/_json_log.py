"""A log of JSON objects. Each goes to the reader that claims it, or else to the generic one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from runtally.drivers.files import InputFile
from runtally.drivers.imports._fields import Fields
from runtally.drivers.imports._formats import Formats
from runtally.drivers.imports._generic import generic_call, response_id_in
from runtally.drivers.imports._json_rows import (
    JsonReading,
    Times,
    json_digest,
    json_objects,
    misread,
)
from runtally.drivers.imports._rows import Alias, ImportOptions, LogRow
from runtally.drivers.logs import READERS, Reader
from runtally.drivers.usage import Json, items
from runtally.journal import BadInput

_MAX_NESTING = 3


class JsonLog(JsonReading):
    """`formats` gains the name of each format that the rows show."""

    def __init__(self, file: InputFile, hints: ImportOptions, formats: set[str]) -> None:
        self._hints, self._names = hints, formats
        self._times = Times(
            hints.spelling.date_order,
            lambda: (Fields(row, hints).value("time") for row in json_objects(file, self)),
        )
        self._formats = Formats(hints, self._times.read)
        self._last: tuple[Json, type[Reader] | None, Fields | None] = {}, None, None

    def reader(self, found: Json) -> type[Reader] | None:
        return None if self._hints.maps_usage else self._claim(found)[0]

    def rows_in(self, found: Json, depth: int = _MAX_NESTING) -> Sequence[Json] | None:
        """A document holds its rows in a list, under any name."""
        for reader in READERS:
            if (rows := reader.unpack(found)) is not None:
                return rows
        if not depth or self._is_row(found) or Fields(found, self._hints).text("model"):
            return None
        rows = []
        for each in filter(None, (items(found, name) for name in found)):
            nested = [self.rows_in(row, depth - 1) for row in each]
            if any(nested) or any(map(self._is_row, each)):
                rows += (r for row, some in zip(each, nested, strict=True) for r in some or [row])
        return rows or None

    def read(self, line: int, found: Json, source: str | None) -> Iterable[LogRow]:
        reader, fields = self._claim(found)
        if reader:
            self._names.add(reader.name)
        if reader and not self._hints.maps_usage:
            self.needles = reader.needles
            aliases = partial(self._aliases, reader, found, source)
            return self._formats.read(reader, line, found, aliases)
        fields = fields or Fields(found, self._hints)
        stray = self._formats.glance(found)
        if stray and not fields.has_usage():  # An agent's notes name models too.
            return (LogRow(line),)
        try:
            call, doubt = generic_call(fields, lambda key: self._times.read(fields.values[key]))
        except BadInput:
            if stray:  # One odd row must not cost a known format's file.
                raise ValueError("it has usage, and is not in the format of the others") from None
            raise
        content = json_digest(found, source) if call else b""
        misreadings = misread(source, self.response_id)
        return (LogRow(line, content, call, aliases=misreadings, doubt=doubt),)

    def response_id(self, found: Json) -> str | None:
        return response_id_in(Fields(found, self._hints))

    def finish(self, line: int) -> Iterable[LogRow]:
        return self._formats.finish(line)

    def _claim(self, found: Json) -> tuple[type[Reader] | None, Fields | None]:
        """Its reader, or else its fields. It is asked more than once for each row."""
        if found is not self._last[0]:
            reader = next((each for each in READERS if each.claims(found)), None)
            self._last = found, reader, None if reader else Fields(found, self._hints)
        return self._last[1:]

    def _is_row(self, found: Json) -> bool:
        _, fields = self._claim(found)
        return not fields or fields.has_usage()

    def _aliases(self, reader: type[Reader], found: Json, source: str | None) -> Iterator[Alias]:
        for hints in self._formats.earlier_flags(reader):
            response_id = response_id_in(Fields(found, hints))
            yield json_digest(found, source), response_id
            yield from misread(source, lambda _, known=response_id: known)  # type: ignore[misc]
