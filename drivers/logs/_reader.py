"""What a format's reader is, and what it gives for each call."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import ClassVar, NamedTuple

from msgspec import Struct

from runtally.drivers.usage import Json, Reading
from runtally.journal.events import Billing
from runtally.projections.otlp import SpanDispatch


class Link(NamedTuple):
    """A span's place in its trace. One that `sums` is about a task, and not one call to a model."""

    span: Hashable
    parent: Hashable
    sums: bool = False


class Columns(NamedTuple):
    """A format as a table: the columns that show it, hold counts or dollars, or are read at all.

    A header may spell these with any case and punctuation.
    """

    needed: tuple[str, ...]
    counts: tuple[str, ...]
    amounts: tuple[str, ...]
    others: tuple[str, ...] = ()


class Logged(Struct):
    """A call as a log tells it. `time` is as the log writes it.

    `cost` is the logger's own estimate, which only checks ours. `key` is what makes it this call
    and no other, where that is not its whole row.

    A `session` is an agent's, whose calls one file may list and another only sum. A sum has the
    calls that it shows a part of in `parts`. A `repeat` says nothing that the last call did not.
    """

    time: object
    reading: Reading
    engine: str | None = None
    billing: Billing | None = None
    final: bool = True
    failed: bool = False
    status: int | None = None
    cost: Decimal | None = None
    labels: Mapping[str, object] = {}
    key: object = None
    link: Link | None = None
    session: str | None = None
    parts: Sequence["Logged"] = ()
    repeat: bool = False
    exported: SpanDispatch | None = None


class Reader:
    """Reads the rows of one file, in order."""

    name: ClassVar[str]
    # Where a call's time is, for the message when it is not there.
    time_field: ClassVar[str] = "timestamp"
    # Once a file has shown this format, a whole line with none of these is not even parsed.
    needles: ClassVar[tuple[str, ...]] = ()
    # Whether a call may have several rows in turn, each with its counts so far.
    snapshots: ClassVar[bool] = False
    columns: ClassVar[Columns | None] = None
    # For a program that keeps its rows in SQLite. It selects each as JSON.
    query: ClassVar[str | None] = None
    # The --map flags with which the generic reader may have imported such rows before.
    old_maps: ClassVar[tuple[Mapping[str, str], ...]] = ({},)

    @staticmethod
    def claims(row: Json) -> bool:
        raise NotImplementedError

    @staticmethod
    def unpack(whole: Json) -> list[Json] | None:
        """The rows inside, for a format that nests them in its own way."""
        return None

    def read(self, row: Json) -> Iterable[Logged | Link]:
        """The row's calls, and its spans that are not calls. ValueError says what it lacks."""
        raise NotImplementedError

    def glance(self, row: Json) -> None:
        """At a later row that no reader claims."""

    def finish(self) -> Iterable[Logged]:
        """What is left at the end of the file."""
        return ()


def first(row: object, *names: str) -> object:
    """The first of these fields that holds something."""
    values = (row.get(name) for name in names) if isinstance(row, dict) else ()
    return next((value for value in values if value not in (None, "", {})), None)


def first_text(row: object, *names: str) -> str | None:
    return None if (found := first(row, *names)) is None else str(found)


def decoded(row: Json, *names: str) -> Json:
    """The row with these fields as objects or lists, where a database has kept them as text."""
    found = dict(row)
    for name in names:
        with suppress(ValueError, ArithmeticError, RecursionError):
            while isinstance(value := found.get(name), str):
                found[name] = json.loads(value, parse_float=Decimal)
    return found


def dollars(value: object) -> Decimal | None:
    """Zero is what loggers write for a model that they have no price for."""
    try:
        amount = Decimal(str(value))
        return amount if 0 < amount < 10**9 else None
    except ArithmeticError:
        return None


def error_status(value: object) -> int | None:
    code = str(value)
    return int(code) if len(code) == 3 and code.isdecimal() and code >= "400" else None


def tag_labels(tags: object) -> dict[str, str]:
    """`customer:a` is a label. Plain tags are joined in the label `tags`."""
    pairs = [str(tag).partition(":") for tag in tags] if isinstance(tags, list) else []
    plain = ",".join(sorted(name for name, colon, _ in pairs if not colon))
    return {"tags": plain} | {name: value for name, colon, value in pairs if colon}


def folder_name(path: object) -> str | None:
    parts = path.replace("\\", "/").rstrip("/").rpartition("/") if isinstance(path, str) else None
    return parts[2] if parts else None
