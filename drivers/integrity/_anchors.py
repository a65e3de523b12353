"""An anchor is each stream's length and head hash, in a file that is kept somewhere else."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from runtally.drivers.files import read_text
from runtally.drivers.proof import SIGNATURE, TIMESTAMP, Attester
from runtally.drivers.reading import sources
from runtally.journal import BadInput, Disk, Journal, write_file
from runtally.journal.events import Instant

ANCHOR_CODES = ("anchored_gone", "anchored_changed")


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


def save_anchor(anchor: Anchor, path: Path, by: Attester | None = None) -> None:
    data = msgspec.json.format(msgspec.json.encode(anchor)) + b"\n"
    files = (by or Attester()).attest(data)
    try:
        write_file(Disk(), path.resolve(), [data])
        for suffix in (SIGNATURE, TIMESTAMP):
            place = path.with_name(path.name + suffix)
            if suffix in files:
                write_file(Disk(), place.resolve(), [files[suffix]])
            else:
                place.unlink(missing_ok=True)  # It was of the anchor that this one replaces.
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error


class AnchorFile(NamedTuple):
    """`data` is what was signed, whatever line ends or encoding a copy has given the file."""

    path: Path
    data: bytes
    anchor: Anchor


def load_anchor(path: Path) -> AnchorFile:
    try:
        text = read_text(path)
        return AnchorFile(path, text.encode(), msgspec.json.decode(text, type=Anchor))
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not an anchor ({error}). Give a file that `runtally anchor` wrote.",
            code="bad_anchor",
        ) from error
