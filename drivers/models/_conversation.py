"""Prompts and replies in no provider's shape, and repairs that make providers accept a prompt."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

CHARS_PER_TOKEN = 3.5
PIXELS_PER_TOKEN = 750


@dataclass(frozen=True)
class Image:
    jpeg: bytes
    pixels: int


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    image: Image | None = None
    is_error: bool = False


Block = str | Image | ToolCall | ToolResult


@dataclass(frozen=True)
class Message:
    """`settled` marks a message that later requests will repeat unchanged, so it can be cached."""

    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]
    settled: bool = False


@dataclass(frozen=True)
class Prompt:
    """A request for one JSON answer of the given schema, through a tool of this name or not."""

    system: str
    messages: tuple[Message, ...]
    name: str
    description: str
    schema: Mapping[str, Any]
    max_tokens: int

    @property
    def input_tokens(self) -> int:
        """An estimate, for the budget."""
        blocks = [block for message in self.messages for block in message.blocks]
        texts = [self.system, self.description, json.dumps(self.schema), *map(_words, blocks)]
        pixels = sum(image.pixels for image in map(image_of, blocks) if image)
        return int(sum(map(len, texts)) / CHARS_PER_TOKEN + pixels / PIXELS_PER_TOKEN) + 1


def repaired(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Roles alternate from the user's; each call has one result, first in the next message."""
    mended: list[Message] = []
    calls: list[tuple[str, str]] = []  # the id as the model gave it, and as it is sent
    for message in _alternating(messages):
        blocks: list[Block]
        if message.role == "assistant":
            blocks, calls = _with_unique_ids(message.blocks, len(mended))
        else:
            blocks = _with_results_first(message.blocks, calls)
        mended.append(replace(message, blocks=tuple(blocks)))
    return tuple(mended)


def as_plain_text(messages: Iterable[Message], *, images: bool = True) -> tuple[Message, ...]:
    """The same conversation with no tool calls or results in it, and perhaps no images."""
    return tuple(
        replace(message, blocks=tuple(p for b in message.blocks for p in _plain(b, images)))
        for message in messages
    )


def image_of(block: Block) -> Image | None:
    return block if isinstance(block, Image) else getattr(block, "image", None)


def _alternating(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        allowed = (str, ToolCall) if message.role == "assistant" else (str, Image, ToolResult)
        blocks = tuple(
            block
            for block in message.blocks
            if isinstance(block, allowed) and not (isinstance(block, str) and not block.strip())
        )
        if blocks and joined and joined[-1].role == message.role:
            joined[-1] = replace(message, blocks=joined[-1].blocks + blocks)
        elif blocks:
            joined.append(replace(message, blocks=blocks))
    if not joined or joined[0].role != "user":
        joined.insert(0, Message("user", ("Begin.",)))
    if joined[-1].role != "user":
        joined.append(Message("user", ("Go on.",)))
    return joined


def _with_unique_ids(
    blocks: Iterable[Block], place: int
) -> tuple[list[Block], list[tuple[str, str]]]:
    # Some servers give every call the same id, or an empty one.
    renamed: list[Block] = []
    calls: list[tuple[str, str]] = []
    for block in blocks:
        if isinstance(block, ToolCall):
            stem = re.sub(r"[^A-Za-z0-9_-]", "", block.id)[:28] or "call"
            calls.append((block.id, f"{stem}_{place}_{len(calls)}"))
            block = replace(block, id=calls[-1][1])
        renamed.append(block)
    return renamed, calls


def _with_results_first(blocks: Iterable[Block], calls: list[tuple[str, str]]) -> list[Block]:
    rest = list(blocks)
    results: list[Block] = []
    for given, sent in calls:
        answers = [block for block in rest if isinstance(block, ToolResult)]
        result = next((answer for answer in answers if answer.call_id == given), None)
        if result:
            rest.remove(result)
        result = result or ToolResult(given, "This call was not carried out.", is_error=True)
        # Anthropic refuses an error that carries an image, and the image matters more.
        is_error = result.is_error and not result.image
        results.append(ToolResult(sent, result.text.strip() or "Done.", result.image, is_error))
    return [*results, *(part for block in rest for part in _plain(block, True))] or ["Go on."]


def _plain(block: Block, images: bool) -> list[Block]:
    image = image_of(block) if images else None
    return [part for part in (_words(block).strip(), image) if part]


def _words(block: Block) -> str:
    match block:
        case ToolCall(arguments=arguments):
            return json.dumps(arguments, ensure_ascii=False)
        case ToolResult(text=text):
            return text
    return block if isinstance(block, str) else ""


@dataclass
class _Call:
    id: str = ""
    arguments: str = ""


@dataclass
class Reply:
    text: str = ""
    _calls: dict[str, _Call] = field(default_factory=dict)

    def add_text(self, piece: str | None) -> None:
        self.text += piece or ""

    def add_call(self, index: object, call_id: str | None = None, arguments: object = None) -> None:
        call = self._calls.setdefault(str(index), _Call())
        call.id = call_id or call.id
        if arguments is not None:
            whole = not isinstance(arguments, str)
            call.arguments += json.dumps(arguments, default=float) if whole else str(arguments)

    @property
    def call_id(self) -> str:
        return next((call.id for call in self._calls.values()), "")

    def answer(self) -> dict[str, Any]:
        """The first tool call's arguments, else the JSON object in the text. Raises ValueError."""
        raw = next((call.arguments for call in self._calls.values()), self.text)
        try:
            return msgspec.json.decode(raw[raw.find("{") : raw.rfind("}") + 1], type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError("it held no whole JSON object") from error
