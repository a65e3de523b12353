"""An anchor: each stream's length and head hash, in a file that is kept somewhere else."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from runtally.drivers.files import read_text
from runtally.drivers.reading import sources
from runtally.journal import BadInput, Disk, Journal, write_file
from runtally.journal.events import Instant


class AnchoredHead(Struct, frozen=True):
    """How far a stream had got."""

    events: Annotated[int, Meta(ge=1)]
    hash: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


class Anchor(Struct, frozen=True):
    runtally_anchor: Literal[1]
    at: Instant
    streams: dict[str, AnchoredHead]


def take_anchor(journal: Journal) -> Anchor:
    heads = (journal.head(source.stream) for source in sources(journal))
    streams = {head.stream: AnchoredHead(head.seq, head.hash) for head in heads if head.seq}
    return Anchor(1, datetime.now(UTC), streams)


def save_anchor(anchor: Anchor, path: Path) -> None:
    data = msgspec.json.format(msgspec.json.encode(anchor)) + b"\n"
    try:
        write_file(Disk(), path.resolve(), [data])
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
