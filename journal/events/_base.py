"""What all events share, and the kinds of text that scrubbing must tell apart."""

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
