"""Events about a stream itself."""

from runtally.journal.events._base import Count, Event, Instant, Name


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

    `original` is its path inside the journal.
    """

    original: Name
    sha256: Name
    salvaged_at: Instant


class LossRecorded(Event, tag="loss.recorded", frozen=True, kw_only=True):
    """Lines that belong in this stream could not be read, so its totals are incomplete.

    A negative `lines` takes back an earlier loss that has been made good. One that is `to_damage`
    stands for good, since nobody can tell what was lost.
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
