"""An anchor: each stream's length and head hash, in a file that is kept somewhere else."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from runtally.drivers._text import read_text
from runtally.drivers.reading._sources import Source, sources
from runtally.journal import BadInput, DamagedJournal, Journal, Problem
from runtally.journal._durable import held, write_file
from runtally.journal._reader import Head
from runtally.journal.events._base import Instant


class Mark(Struct, frozen=True):
    """How far a stream had got."""

    events: Annotated[int, Meta(ge=1)]
    hash: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


class Anchor(Struct, frozen=True):
    runtally_anchor: Literal[1]
    at: Instant
    streams: dict[str, Mark]


def take_anchor(journal: Journal) -> Anchor:
    marks = ((source.stream, _mark(journal, source)) for source in sources(journal))
    return Anchor(1, datetime.now(UTC), {stream: mark for stream, mark in marks if mark})


def _mark(journal: Journal, source: Source) -> Mark | None:
    # A reader can see lines that are not synced yet, and a crash may honestly lose those.
    with held(journal._disk, source.path) as synced_bytes:
        pass
    head, mark = Head(), None
    for entry in source.scan(head):
        if isinstance(entry, Problem) and entry.is_damage:
            raise DamagedJournal(f"{entry}. No anchor was written; run `runtally verify`.")
        if head.offset > synced_bytes:
            break
        mark = Mark(head.seq, head.hash.decode()) if head.seq else None
    return mark


def save_anchor(journal: Journal, anchor: Anchor, path: Path) -> None:
    data = msgspec.json.format(msgspec.json.encode(anchor)) + b"\n"
    try:
        write_file(journal._disk, path.resolve(), [data])
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error


def load_anchor(path: Path) -> Anchor:
    try:
        return msgspec.json.decode(read_text(path), type=Anchor)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not an anchor ({error}). Give a file that `runtally anchor` wrote.",
            code="bad_anchor",
        ) from error
