"""Narrowing a timeline to some types, stages or a range."""

from datetime import datetime

from msgspec import Struct

from runtally.projections.replay._timeline import TimelineEntry

# A place in a stream: an event's number, or a time.
Cut = int | datetime


class TimelineFilter(Struct, frozen=True):
    """Which moments to show. A type is an event's, whole or up to its dot, or a moment's label."""

    types: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    first: Cut | None = None
    last: Cut | None = None
    quiet: bool = False

    @property
    def words(self) -> str:
        """What it keeps, or nothing if it narrows nothing."""

        def place(cut: Cut) -> str:
            return f"event {cut}" if isinstance(cut, int) else f"{cut:%Y-%m-%d %H:%M:%S} UTC"

        names = {"type": self.types, "stage": self.stages}
        cuts = {"from": self.first, "up to": self.last}
        said = [f"{noun} {' or '.join(some)}" for noun, some in names.items() if some]
        said += [f"{side} {place(cut)}" for side, cut in cuts.items() if cut is not None]
        return ", ".join(said)

    def keeps(self, moment: TimelineEntry) -> bool:
        shown = self.quiet or moment.tone != "quiet"
        if self.types:
            nouns = (kind.partition(".")[0] for kind in moment.types)
            names = {*moment.types, *nouns, moment.label.partition(" ")[0], moment.kind}
            shown = not names.isdisjoint(self.types)
        in_stage = not self.stages or moment.stage in self.stages
        return shown and in_stage and self.spans(moment.seq, moment.at)

    def spans(self, seq: int, at: datetime | None) -> bool:
        early = self.first is not None and _is_before(seq, at, self.first)
        return not early and not (self.last is not None and is_after(seq, at, self.last))


def _is_before(seq: int, at: datetime | None, cut: Cut) -> bool:
    return seq < cut if isinstance(cut, int) else at is not None and at < cut


def is_after(seq: int, at: datetime | None, cut: Cut) -> bool:
    return seq > cut if isinstance(cut, int) else at is not None and at > cut
