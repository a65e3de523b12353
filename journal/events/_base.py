"""What all events share, and the events about a stream itself."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

# An id, a model's name or a word from a closed list. Scrubbing leaves it as it is.
Name = Annotated[str, Meta(extra={"name": True})]
# The name of a file in evidence/: its SHA-256 and a suffix.
Evidence = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\.[a-z0-9]{1,8}$", extra={"name": True})]
Count = Annotated[int, Meta(ge=0)]
Instant = Annotated[datetime, Meta(tz=True)]

UNSTAMPED = datetime(1970, 1, 1, tzinfo=UTC)


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A value inside an event."""


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """Something that happened. The writer sets `seq` and `at`."""

    seq: int = 0
    at: Instant = UNSTAMPED

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class StreamOpened(Event, tag="stream.opened", frozen=True, kw_only=True):
    """Line 1 of every stream."""

    stream: Name
    format: Count


class StreamRecovered(Event, tag="stream.recovered", frozen=True, kw_only=True):
    """A writer found a torn tail, saved it beside the stream and trimmed it."""

    torn_bytes: Count
    saved_as: Name


class StreamSalvaged(Event, tag="stream.salvaged", frozen=True, kw_only=True):
    """The lines above were copied from a damaged file, which had this SHA-256.

    `original` is its path inside the journal. `text_sha256` is its hash without carriage returns
    and a byte-order mark, if it had any.
    """

    original: Name
    sha256: Name
    salvaged_at: Instant
    text_sha256: Name | None = None


class LossRecorded(Event, tag="loss.recorded", frozen=True, kw_only=True):
    """Lines that belong in this stream could not be read, so its totals are incomplete.

    A negative `lines` cancels an earlier loss whose lines have since been read. A loss with
    `to_damage` is permanent, since nobody can tell what was lost.
    """

    lines: int
    detail: str
    to_damage: bool = False


class UnknownEvent(Event, tag="unknown", frozen=True, kw_only=True):
    """A line that verifies but that this release cannot read. It is never written."""

    stored_type: Name

    @property
    def type(self) -> str:
        return self.stored_type
