"""A reply as its pieces arrive, and the answer that it holds."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from runtally.drivers.models._conversation import Block, ToolCall, Verbatim
from runtally.drivers.usage import Json

T = TypeVar("T")

_THINKING = re.compile(r"\A.*</think(ing)?>|\A\s*<think(ing)?>.*", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*["}]')


@dataclass
class Part:
    """Text, a tool call, or something that only goes back. A call's `text` is its arguments."""

    text: str = ""
    is_call: bool = False
    id: str = ""
    name: str = ""
    verbatim: Json = field(default_factory=dict)

    def add(self, piece: object) -> None:
        if piece is not None:
            self.text += piece if isinstance(piece, str) else json.dumps(piece, default=float)

    def extend(self, key: str, piece: str | None) -> None:
        if piece:
            self.verbatim[key] = f"{self.verbatim.get(key) or ''}{piece}"


@dataclass
class Reply:
    """`stop_reason` is set where the content says more than the usage's reader sees."""

    parts: dict[str, Part] = field(default_factory=dict)
    stop_reason: str | None = None
    explanation: str = ""  # of a refusal

    def part(self, place: object) -> Part:
        return self.parts.setdefault(str(place), Part())

    def refuse(self, explanation: str | None) -> None:
        if explanation:
            self.stop_reason, self.explanation = "refusal", self.explanation + explanation

    def answer(self, parse: Callable[[Json], T]) -> tuple[T, Json]:
        """From the first tool call, else from the text. Raises ValueError."""
        call = next((part for part in self.parts.values() if part.is_call), None)
        if call:
            return parse(arguments := _arguments(call)), arguments
        return answer_in("\n".join(part.text for part in self.parts.values()), parse)

    def blocks(self, tool: str) -> Iterator[Block]:
        """What goes back in the next request, in the order that it came."""
        for part in self.parts.values():
            if part.is_call:
                arguments = next(_objects(part.text), {})
                yield ToolCall(part.id, part.name or tool, arguments, part.verbatim)
            else:
                yield Verbatim(part.verbatim, part.text) if part.verbatim else part.text


def answer_in(text: str, parse: Callable[[Json], T]) -> tuple[T, Json]:
    """The last usable JSON object that follows any thinking. Raises ValueError."""
    errors = []
    for found in reversed(list(_objects(_THINKING.sub("", text, count=1)))):
        try:
            return parse(found), found
        except ValueError as error:
            errors.append(error)
    raise errors[0] if errors else ValueError("it held no whole JSON object")


def _arguments(call: Part) -> Json:
    for found in _objects(call.text):
        return found
    raise ValueError("it held no whole JSON object")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decode, end = json.JSONDecoder().raw_decode, 0
    for start in (match.start() for match in _OBJECT_START.finditer(text)):
        if start >= end:
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                end = decode(text, start)[1]
                # Read again strictly: the journal cannot hold NaN or half a surrogate pair.
                yield msgspec.json.decode(text[start:end])
