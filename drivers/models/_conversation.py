"""Prompts in no provider's shape, and repairs that make providers accept a prompt."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

CHARS_PER_TOKEN = 3.5
PIXELS_PER_TOKEN = 750
_CALL_ID = re.compile(r"[\w.:-]+", re.ASCII)


@dataclass(frozen=True)
class Image:
    jpeg: bytes
    pixels: int


@dataclass(frozen=True)
class ToolCall:
    """`extra` holds the provider's own fields that must go back on it, such as a signature."""

    id: str
    name: str
    arguments: Mapping[str, Any]
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Verbatim:
    """A part of a reply, such as thinking, that goes back exactly as the provider gave it."""

    value: Mapping[str, Any]
    words: str = ""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    image: Image | None = None
    is_error: bool = False


Block = str | Image | ToolCall | ToolResult | Verbatim
_ALLOWED = {"assistant": (str, ToolCall, Verbatim), "user": (str, Image, ToolResult)}


@dataclass(frozen=True)
class Message:
    """`settled` marks a message that the next request will repeat, so that it is worth caching.

    `thinking_tokens` is what the provider will count for thinking that goes back to it.
    """

    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]
    settled: bool = False
    thinking_tokens: int = 0

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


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
    def pictures(self) -> list[Image]:
        return [image for m in self.messages for image in map(image_of, m.blocks) if image]

    @property
    def input_tokens(self) -> int:
        """An estimate, for the budget."""
        blocks = (block for message in self.messages for block in message.blocks)
        texts = [self.system, self.description, json.dumps(self.schema), *map(_words, blocks)]
        pixels = sum(image.pixels for image in self.pictures)
        thinking = sum(message.thinking_tokens for message in self.messages)
        seen = sum(map(len, texts)) / CHARS_PER_TOKEN + pixels / PIXELS_PER_TOKEN
        return int(seen) + thinking + 1

    @property
    def breakpoints(self) -> list[int]:
        """The messages that end a cached prefix: the one to read, and the one to write."""
        return [place for place, message in enumerate(self.messages) if message.settled][-2:]


def repaired(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Roles alternate from the user's; each call has one result, first in the next message.

    No repair depends on a later turn, so a conversation that only grows keeps its prefix.
    """
    mended: list[Message] = []
    calls: list[tuple[str, str]] = []  # the id as the model gave it, and as it is sent
    taken: set[str] = set()
    for message in _alternating(messages):
        blocks: list[Block]
        if message.role == "assistant":
            blocks, calls = _with_unique_ids(message.blocks, taken)
        else:
            blocks = _with_results_first(message.blocks, calls)
        mended.append(replace(message, blocks=tuple(blocks)))
    return tuple(mended)


def as_plain_text(messages: Iterable[Message], *, images: bool = True) -> tuple[Message, ...]:
    """The same conversation with no tool calls, results or thinking, and perhaps no images."""
    return tuple(
        replace(message, blocks=tuple(p for b in message.blocks for p in _plain(b, images)))
        for message in messages
    )


def image_of(block: Block) -> Image | None:
    return block if isinstance(block, Image) else getattr(block, "image", None)


def _alternating(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for message in messages:
        allowed = _ALLOWED[message.role]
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
    blocks: Iterable[Block], taken: set[str]
) -> tuple[list[Block], list[tuple[str, str]]]:
    # Some servers give every call the same id, or an empty one.
    renamed: list[Block] = []
    calls: list[tuple[str, str]] = []
    for block in blocks:
        if isinstance(block, ToolCall):
            sent = block.id if _CALL_ID.fullmatch(block.id) else "call"
            while sent in taken:
                sent += f"_{len(taken)}"
            taken.add(sent)
            calls.append((block.id, sent))
            block = replace(block, id=sent)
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
        case ToolResult(text=text) | Verbatim(words=text):
            return text
    return block if isinstance(block, str) else ""
