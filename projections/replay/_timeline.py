"""A stream as moments in words. An action or a dispatch is one moment, from start to end."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from runtally.journal import Entry, Problem, events
from runtally.journal.events import ActionEnded, ActionStarted, Event
from runtally.projections.costs import Item, Priced, PricedDispatch, Rates
from runtally.projections.money import Basis
from runtally.projections.replay._descriptions import (
    describe_action,
    describe_dispatch,
    describe_event,
)
from runtally.projections.wording import Tone

# A place in a stream: an event's number, or a time.
Cut = int | datetime


class TimelineEntry(Struct, frozen=True, gc=False):
    """`types` are those of the events in it. `kind`, `usd` and `basis` are a dispatch's."""

    stream: str
    seq: int
    at: datetime | None
    step: int
    types: tuple[str, ...]
    label: str
    text: str
    tone: Tone
    stage: str | None = None
    kind: str | None = None
    usd: Decimal | None = None
    projected_usd: Decimal | None = None
    basis: Basis | None = None


class TimelineFold:
    """Holds each entry of the timeline back until it is whole, and then gives it to `emit`.

    A dispatch's entry comes with its id. It comes again after a correction, and as None once it is
    withdrawn. In a `live` run, what is still open is no fault.
    """

    def __init__(
        self, stream: str, emit: Callable[[str | None, TimelineEntry | None], object]
    ) -> None:
        self._stream, self._emit, self.live = stream, emit, False
        self._step = 0
        self._last: Event | None = None
        self._acting: ActionStarted | None = None
        # What an action sets off is told after the action.
        self._held: list[tuple[str | None, TimelineEntry | None]] = []

    def step(self, item: Item) -> None:
        if type(item) is events.DispatchStarted:  # half of all items
            self._last = item
            return
        event = item.closed_by if isinstance(item, PricedDispatch) else item
        self._last = event if isinstance(event, Event) else self._last
        match item:
            case ActionEnded() if self._acting:
                self._end_action(item)
            case ActionStarted():
                self._end_action(None)
                self._acting, self._step = item, item.step
            case PricedDispatch(sign=1):
                self._held.append((item.started.dispatch_id, self._dispatch(item)))
            case events.DispatchWithdrawn(started=started):
                self._held.append((started.dispatch_id, None))
            case Problem():
                self._held.append((None, self._problem(item)))
            case Event() if not isinstance(item, events.DispatchMetered):
                self._held.append((None, self._moment(item, (item.type,), *describe_event(item))))
        if not self._acting:
            self._end_action(None)

    def view(self) -> None:
        """Emit what is still held back."""
        self._end_action(None, self.live)

    def _end_action(self, ended: ActionEnded | None, live: bool = False) -> None:
        if self._acting:
            self._emit(None, self._action(self._acting, ended, live))
        for call, moment in self._held:
            self._emit(call, moment)
        self._held, self._acting = [], None

    def _action(
        self, started: ActionStarted, ended: ActionEnded | None, live: bool
    ) -> TimelineEntry:
        types = (started.type, ended.type) if ended else (started.type,)
        return self._moment(started, types, *describe_action(started, ended, live=live))

    def _dispatch(self, dispatch: PricedDispatch) -> TimelineEntry:
        started, ended, cost = dispatch.started, dispatch.ended, dispatch.cost
        finished = ended.outcome != "unfinished"
        return TimelineEntry(
            self._stream,
            # An import's correction may not know its start's seq.
            started.seq or ended.seq or (self._last.seq if self._last else 0),
            dispatch.at,
            self._step,
            (started.type, ended.type) if finished else (started.type,),
            *describe_dispatch(dispatch, live=self.live and dispatch.closed_by is None),
            stage=started.stage,
            kind=dispatch.kind,
            usd=cost.usd,
            basis=cost.basis,
            projected_usd=started.projected_usd,
        )

    def _problem(self, problem: Problem) -> TimelineEntry:
        seq, at = (self._last.seq, self._last.at) if self._last else (0, None)
        label = "damage" if problem.is_damage else "torn tail"
        text = f"line {problem.line}: {problem.message}"
        tone: Tone = "bad" if problem.is_damage else "warning"
        return TimelineEntry(self._stream, seq, at, self._step, (problem.code,), label, text, tone)

    def _moment(
        self, event: Event, types: tuple[str, ...], label: str, text: str, tone: Tone
    ) -> TimelineEntry:
        stage = getattr(event, "stage", "play" if isinstance(event, ActionStarted) else None)
        return TimelineEntry(
            self._stream, event.seq, event.at, self._step, types, label, text, tone, stage
        )


class LiveTimeline:
    """The timeline of a stream that is still being written."""

    def __init__(self, stream: str, rates: Rates) -> None:
        self._whole: list[TimelineEntry] = []
        self._priced = Priced(rates, TimelineFold(stream, self._add))

    def step(self, entry: Entry) -> list[TimelineEntry]:
        self._priced.step(entry)
        return self._take()

    def unfinished(self) -> list[TimelineEntry]:
        self._priced.view()
        return sorted(self._take(), key=lambda moment: (moment.seq, not moment.kind))

    def _add(self, _call: str | None, moment: TimelineEntry | None) -> None:
        if moment:
            self._whole.append(moment)

    def _take(self) -> list[TimelineEntry]:
        whole, self._whole = self._whole, []
        return whole


class TimelineFilter(Struct, frozen=True):
    """Which moments to show. A type is an event's, whole or up to its dot, or a moment's label."""

    types: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    first: Cut | None = None
    last: Cut | None = None
    quiet: bool = False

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
