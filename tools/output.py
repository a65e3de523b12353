"""How a command answers: its `Result`, the exit codes, JSON, and the standard streams."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from io import BufferedWriter, FileIO, TextIOWrapper
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from runtally.journal import Entry, Problem, WriteFailed

if TYPE_CHECKING:
    from rich.console import RenderableType

# Control characters move a terminal's cursor, and direction marks reorder what a person reads.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BATCH = 500


class Exit(IntEnum):
    DONE = 0
    NO = 1
    BAD_INPUT = 2
    DAMAGED = 3
    REFUSED = 4
    PAYMENT_UNKNOWN = 5
    FAILED = 6
    INTERRUPTED = 130


@dataclass(frozen=True)
class Result:
    """What every command returns.

    `document` is what --json prints, with an `ok` that follows `exit` unless it has its own.
    `view` is called only without --json. It returns a line of text or something for rich to draw,
    or else prints for itself. `messages` are lines for standard error, after either.
    """

    document: dict[str, Any] | msgspec.Struct
    view: Callable[[], "RenderableType | None"]
    exit: Exit = Exit.DONE
    messages: Sequence[str] = ()


@dataclass(frozen=True)
class Streamed:
    """A list, under one of a document's own keys, that is printed without being held whole."""

    items: Iterable[object]


def exit_if(*, damaged: object = False, no: object = False) -> Exit:
    """Damage comes first, because an answer from a damaged journal may be wrong."""
    if damaged:
        return Exit.DAMAGED
    return Exit.NO if no else Exit.DONE


def warn_of_damage(entries: Iterable[Entry]) -> bool:
    """Whether there is any. This is for a command whose answer has no place to show it."""
    for entry in entries:
        if isinstance(entry, Problem) and entry.is_damage:
            warn(f"warning: this answer is incomplete. {entry}.")
            return True
    return False


def inert(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out."""
    return _ACTIVE.sub(lambda found: " " if found[0] in "\t\n" else ascii(found[0])[1:-1], text)


def warn(text: str) -> None:
    print(inert(text), file=sys.stderr)


def say_serving(url: str) -> None:
    print(f"Serving on {url}", flush=True)


def say_indexing(size_bytes: int) -> None:
    warn(f"Building an index of {size_bytes / 1e6:,.0f} MB of events. The next time is quick...")


def to_json(document: object) -> str:
    """An iterator becomes a list, so a long one need not be worked out unless it is printed."""
    return json.dumps(_plain(document), indent=2, default=decimal_text)


def print_json(document: dict[str, Any]) -> None:
    # All else is worked out first, so that an error in it leaves no half of a document.
    values = [
        _pieces(v.items) if isinstance(v, Streamed) else [to_json(v)] for v in document.values()
    ]
    for number, (key, pieces) in enumerate(zip(document, values, strict=True)):
        sys.stdout.write(f"{',' if number else '{'}\n  {json.dumps(key)}: ")
        sys.stdout.writelines(piece.replace("\n", "\n  ") for piece in pieces)
    print("\n}")


def _pieces(items: Iterable[object]) -> Iterator[str]:
    rest, opening = iter(items), "["
    while batch := list(islice(rest, _BATCH)):
        # `json` is several times slower when it indents for itself.
        listed = msgspec.json.format(json.dumps(_plain(batch), default=decimal_text))
        yield opening + listed.removeprefix("[").removesuffix("\n]")
        opening = ","
    yield "[]" if opening == "[" else "\n]"


def _plain(document: object) -> Any:
    return msgspec.to_builtins(document, builtin_types=(Decimal,), str_keys=True, enc_hook=list)


def decimal_text(amount: Decimal) -> str:
    """Every digit, with no exponent and no trailing zeros."""
    if not amount:
        return "0"
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


class Pipe(FileIO):
    """An output whose reader may leave early, as `head` does. What follows is then dropped, so
    the command runs to its end and exits as it would have."""

    tolerated: type[OSError] = ConnectionError
    _failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except OSError as error:
            self._failed = True
            if isinstance(error, self.tolerated):
                return len(data)
            raise WriteFailed(f"Cannot write the output: {error.strerror}.") from error


def guard_standard_streams() -> None:
    """Put a `Pipe` under both, where it also covers what rich and click write."""
    for name, tolerated in (("stdout", ConnectionError), ("stderr", OSError)):
        old = getattr(sys, name)  # It is None if the shell closed it, as with `2>&-`.
        pipe = Pipe(old.fileno(), "w", closefd=False) if old else Pipe(os.devnull, "w")
        pipe.tolerated = tolerated
        new = TextIOWrapper(
            BufferedWriter(pipe),
            encoding=old.encoding if old else "utf-8",
            errors="backslashreplace",  # A terminal may know only ASCII.
            line_buffering=bool(old and (old.line_buffering or old.write_through)),
        )
        setattr(sys, name, new)
