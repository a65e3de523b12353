"""Reading a source map (ECMA-426): from a place in a bundle to the place in its source."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

_DIGITS = {
    letter: value
    for value, letter in enumerate(
        f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/"
    )
}


class SourcePlace(NamedTuple):
    """Lines and columns count from 0. `content` is the whole source, if the map holds it."""

    source: str
    line: int
    column: int
    content: str | None


class Offset(msgspec.Struct, order=True):
    line: int
    column: int


class Section(msgspec.Struct):
    offset: Offset
    map: "SourceMap"


class SourceMap(msgspec.Struct, rename="camel"):
    """An index map has only `sections`."""

    mappings: str = ""
    sources: list[str | None] = []
    source_root: str | None = None
    sources_content: list[str | None] | None = None
    sections: list[Section] = []

    def origin(self, line: int, column: int) -> SourcePlace | None:
        """None where the map says nothing, or nothing that makes sense."""
        if before := [s for s in self.sections if s.offset <= Offset(line, column)]:
            start = before[-1].offset
            shift = start.column if line == start.line else 0
            return before[-1].map.origin(line - start.line, column - shift)
        try:
            index, source_line, source_column = self._place(line, column)
            source = self.sources[index]
        except (LookupError, ValueError):
            return None
        if source is None or min(index, source_line, source_column) < 0:
            return None
        root = f"{self.source_root.removesuffix('/')}/" if self.source_root else ""
        content = dict(enumerate(self.sources_content or ())).get(index)
        return SourcePlace(root + source, source_line, source_column, content)

    def _place(self, line: int, column: int) -> tuple[int, ...]:
        """The source's index, line and column in the last segment that starts by `column`."""
        place: tuple[int, ...] = (0, 0, 0)
        found: dict[int, tuple[int, ...]] = {}
        # Each segment is written as its difference from the one before, so all must be read.
        for number, segments in enumerate(self.mappings.split(";", line + 1)[: line + 1]):
            start = 0
            for segment in filter(None, segments.split(",")):
                advance, *moves = _numbers(segment)
                start += advance
                if moves:
                    place = (place[0] + moves[0], place[1] + moves[1], place[2] + moves[2])
                if number == line and start <= column:
                    found[start] = place if moves else ()
        return found[max(found)]


def read_source_map(text: str) -> SourceMap | None:
    """A server may answer with a page of its own, and a map may start with a line of `)]}'`."""
    try:
        return msgspec.json.decode(re.sub(r"\A\)\]\}.*", "", text), type=SourceMap)
    except (msgspec.DecodeError, RecursionError):
        return None


def _numbers(segment: str) -> Iterator[int]:
    """Base64 digits of five bits, lowest first. The sixth bit says that more follow."""
    value = shift = 0
    for letter in segment:
        digit = _DIGITS[letter]
        value |= (digit & 31) << shift
        shift += 5
        if digit < 32:
            yield -(value >> 1) if value & 1 else value >> 1
            value = shift = 0
