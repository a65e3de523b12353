"""What a post-mortem needs of one stream, gathered in one pass and in little memory.

Calls are most of a long stream. They are summed, and their lines go to a `Spool`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, TypeVar

from msgspec.structs import replace

from runtally.journal import ADMISSIONS, Entry, Problem, events
from runtally.journal.events import Event
from runtally.projections.costs import (
    Dispatch,
    Item,
    Priced,
    PricedDispatch,
    Rates,
    Tally,
    TallyFold,
)
from runtally.projections.play import early_stop, is_loss
from runtally.projections.replay._timeline import TimelineEntry, TimelineFold
from runtally.projections.runs import ADDED_LATER, RunFold, RunStatus, as_of

T = TypeVar("T")

# Of refusals by a budget, and of damaged lines. The timeline has them all.
MAX_REPEATS = 1000
_BULK = (
    events.DispatchStarted,
    events.DispatchEnded,
    events.DispatchMetered,
    events.DispatchCorrected,
    events.DispatchWithdrawn,
    events.RateRecorded,
    events.HeartbeatSent,
    events.BudgetWarned,
)


class Spool(Protocol[T]):
    """A sorted list that may be larger than memory."""

    def put(self, key: str | None, seq: int, step: int, value: T) -> None:
        """A key that is there already keeps its `seq` and `step`, and takes the new value."""

    def remove(self, key: str) -> None: ...

    def __iter__(self) -> Iterator[tuple[int, int, T]]:
        """By `seq`; then those with a key; then in the order in which they were put."""


class Again(Iterable[T]):
    """An iterable that is worked out afresh for each loop, so that it is never held whole."""

    def __init__(self, start: Callable[[], Iterable[T]]) -> None:
        self._start = start

    def __iter__(self) -> Iterator[T]:
        return iter(self._start())


@dataclass(frozen=True)
class Recording:
    """A stream as it was read.

    `entries` leave out the bulk of it, and `repeats` counts the types that `MAX_REPEATS` limits.
    `troubled` are the calls that were stopped early or have no known cost, as they now stand.
    The last lost line follows event `lost_at`.
    """

    head: events.StreamHead
    entries: Sequence[Entry]
    repeats: Counter[type]
    run: RunStatus
    tally: Tally
    troubled: Iterable[Dispatch]
    timeline: Iterable[TimelineEntry]
    lost_at: int


class RecordingFold:
    def __init__(
        self, stream: str, rates: Rates, moments: Spool[TimelineEntry], troubled: Spool[Dispatch]
    ) -> None:
        self.outline, self._run = _Outline(stream), RunFold(stream)
        self._items = _Items(stream, moments, troubled)
        self._priced = Priced(rates, self._items)

    def step(self, entry: Entry) -> None:
        self.outline.step(entry)
        self._run.step(entry)
        self._priced.step(entry)

    def finish(
        self, head: events.StreamHead, now: datetime, runner_alive: bool | None
    ) -> Recording:
        """`runner_alive` is None where nobody could look."""
        run, items = as_of(self._run.view(), now, runner_alive=runner_alive), self._items
        items.timeline.live = run.state == "running"
        tally = self._priced.view()
        return Recording(
            head,
            self.outline.view(),
            self.outline.repeats,
            run,
            tally,
            Again(lambda: (dispatch for _, _, dispatch in items.troubled)),
            Again(items.in_order),
            items.timeline.lost_at,
        )


class _Items:
    def __init__(
        self, stream: str, moments: Spool[TimelineEntry], troubled: Spool[Dispatch]
    ) -> None:
        self._moments, self.troubled = moments, troubled
        self._tally, self.timeline = TallyFold(stream), TimelineFold(stream, self._put)

    def step(self, item: Item) -> None:
        self._tally.step(item)
        self.timeline.step(item)
        if isinstance(item, PricedDispatch):
            started, ended = item.started, item.ended
            if item.sign < 0:
                self.troubled.remove(started.dispatch_id)
            elif item.kind in ("unmeasured", "streamed") or early_stop(ended.stop_reason):
                self.troubled.put(started.dispatch_id, started.seq, 0, Dispatch(started, ended))

    def view(self) -> Tally:
        self.timeline.view()
        return self._tally.view()

    def in_order(self) -> Iterator[TimelineEntry]:
        """A corrected dispatch keeps its place, with new figures."""
        for seq, step, moment in self._moments:
            moved = seq != moment.seq or step != moment.step
            yield replace(moment, seq=seq, step=step) if moved else moment

    def _put(self, call: str | None, moment: TimelineEntry | None) -> None:
        if moment:
            self._moments.put(call, moment.seq, moment.step, moment)
        elif call is not None:
            self._moments.remove(call)


class _Outline:
    """A stream without its bulk.

    Of that, only the events that mark a place stay: the first, the last, the last that its own
    runner wrote, and the one before a damaged line.
    """

    def __init__(self, stream: str) -> None:
        self._bulk: set[type] = set() if ADMISSIONS.holds(stream) else set(_BULK)
        self._plays, self._count = True, 0
        self._kept: dict[int, Entry] = {}
        self._last_own: tuple[int, Entry] | None = None
        self._last_event: tuple[int, Entry] | None = None
        self._last_own_event: tuple[int, Entry] | None = None
        self.repeats = Counter[type]()

    def step(self, entry: Entry) -> None:
        self._count += 1
        here, first = (self._count, entry), self._last_event is None
        if (type(entry) not in self._bulk and self._tells(entry)) or (
            first and isinstance(entry, Event)
        ):
            if isinstance(entry, Problem) and self._last_event:
                self._kept.update([self._last_event])
            self._kept[self._count] = entry
        if isinstance(entry, Problem):
            self._last_own = here
        else:
            self._last_event = here
            if not isinstance(entry, ADDED_LATER):
                self._last_own = self._last_own_event = here

    def view(self) -> list[Entry]:
        marks = filter(None, (self._last_own, self._last_event, self._last_own_event))
        kept = self._kept | dict(marks)
        return [kept[place] for place in sorted(kept)]

    def _tells(self, entry: Entry) -> bool:
        match entry:
            case events.RunStarted():
                self._plays = entry.kind == "play"
            case events.ActionStarted():
                self._plays = True
            case events.NoteAdded(severity=None):
                return self._plays  # Only a playtest's findings cite them.
            case events.UnknownEvent():
                return self._plays and is_loss(entry)
            case Problem() | events.BudgetReached():
                self.repeats[type(entry)] += 1
                return self.repeats[type(entry)] <= MAX_REPEATS
        return True
