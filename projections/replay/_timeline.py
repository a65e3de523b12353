"""A stream as moments in words. An action or a dispatch is one moment, from start to end."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import Entry, Problem, events
from runtally.journal.events import ActionEnded, ActionStarted, Event
from runtally.projections.costs import TOKEN_CLASSES, Item, Priced, PricedDispatch, Rates
from runtally.projections.money import Basis
from runtally.projections.play import LostStart, Step, StepCounter, is_loss
from runtally.projections.replay._descriptions import (
    describe_dispatch,
    describe_event,
    describe_step,
)
from runtally.projections.wording import Tone

_SET_OFF = (events.NoteAdded, events.NavigationRefused, events.DialogAnswered, events.HeartbeatSent)


class Call(Struct, frozen=True, gc=False):
    """A dispatch's names and tokens. The provider's id for it is `request_id`."""

    dispatch_id: str
    request_id: str | None
    model: str
    tokens: dict[str, int] | None


class TimelineEntry(Struct, frozen=True, gc=False):
    """`types` are those of the events in it. The fields from `kind` on are a dispatch's."""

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
    call: Call | None = None


class TimelineFold:
    """Holds each entry of the timeline back until it is whole, and then gives it to `emit`.

    A dispatch's entry comes with its id. It comes again after a correction, and as None once it is
    withdrawn. In a `live` run, what is still open is no fault.
    """

    def __init__(
        self, stream: str, emit: Callable[[str | None, TimelineEntry | None], object]
    ) -> None:
        self._stream, self._emit, self.live = stream, emit, False
        self._counter = StepCounter()
        self._confirmed: set[str] = set()
        self._last: Event | None = None
        self._acting: Step | None = None
        # The event before the last lost line, and whether that line may have started an action.
        self.lost_at, self._adrift, self._plays = 0, False, False
        # What an action sets off is told after the action.
        self._held: list[tuple[str | None, TimelineEntry | None]] = []

    def step(self, item: Item) -> None:
        if type(item) is events.DispatchStarted:  # half of all items
            self._last = item
            return
        if isinstance(item, PricedDispatch):
            self._adrift = False
            self._last = item.closed_by if isinstance(item.closed_by, Event) else self._last
            if item.sign > 0:
                self._held.append((item.started.dispatch_id, self._dispatch(item)))
        else:
            self._entry(item)
        if not (self._acting or self._adrift):
            self._end_action()

    def view(self) -> None:
        """Emit what is still held back."""
        self._end_action(self.live)

    def _entry(self, entry: Entry) -> None:
        if is_loss(entry):
            self._lose()
        elif not isinstance(entry, _SET_OFF):
            self._adrift = False
        self._last = entry if isinstance(entry, Event) else self._last
        if lost := self._counter.step(entry):
            self._begin_lost(lost)
        match entry:
            case ActionStarted():
                self._end_action()
                self._acting, self._plays = Step(entry.step, entry), True
            case ActionEnded() if self._acting and self._acting.number == entry.step:
                self._acting.ended = entry
                self._end_action()
            case events.ScreenObserved():
                if lost:  # All that is left of its step.
                    self._end_action()
                self._plays = True
                self._held.append((None, self._moment(entry, *describe_event(entry))))
            case events.DispatchWithdrawn(started=started):
                self._held.append((started.dispatch_id, None))
            case Problem():
                self._held.append((None, self._problem(entry)))
            case events.DispatchMetered():
                pass
            case events.ReplayEnded():  # Shrinking a burst gives the same result many times.
                label, text, tone = describe_event(entry)
                tone = "quiet" if text in self._confirmed else tone
                self._confirmed.add(text)
                self._held.append((None, self._moment(entry, label, text, tone)))
            case _:
                self._held.append((None, self._moment(entry, *describe_event(entry))))

    def _lose(self) -> None:
        self.lost_at, self._adrift = self._last.seq if self._last else 0, self._plays
        if self._acting:
            self._acting.lost = True

    def _begin_lost(self, lost: LostStart) -> None:
        own = [(call, m) for call, m in self._held if m and m.seq > lost.since]
        self._held = [each for each in self._held if each not in own]
        self._end_action()
        self._held = [(call, replace(m, step=lost.number)) for call, m in own]
        self._acting = Step(lost.number, lost=True)

    def _end_action(self, live: bool = False) -> None:
        if self._acting:
            self._emit(None, self._action(self._acting, live))
        for call, moment in self._held:
            self._emit(call, moment)
        self._held, self._acting = [], None

    def _action(self, step: Step, live: bool) -> TimelineEntry:
        seq = step.seq if step.started else self.lost_at + 1
        types = tuple(e.type for e in (step.started, step.ended) if e) or ("action.lost",)
        words = describe_step(step, live=live)
        first = step.started or step.ended or self._last
        at = first.at if first else None
        return TimelineEntry(self._stream, seq, at, step.number, types, *words, "play")

    def _dispatch(self, dispatch: PricedDispatch) -> TimelineEntry:
        started, ended, cost = dispatch.started, dispatch.ended, dispatch.cost
        finished = ended.outcome != "unfinished"
        live = self.live and dispatch.closed_by is None
        return TimelineEntry(
            self._stream,
            # An import's correction may not know its start's seq.
            started.seq or ended.seq or (self._last.seq if self._last else 0),
            dispatch.at,
            self._counter.number,
            (started.type, ended.type) if finished else (started.type,),
            *describe_dispatch(dispatch, live=live, lost_at=self.lost_at),
            stage=started.stage,
            kind=dispatch.kind,
            usd=cost.usd,
            basis=cost.basis,
            projected_usd=started.projected_usd,
            call=_call(dispatch),
        )

    def _problem(self, problem: Problem) -> TimelineEntry:
        seq, at = (self._last.seq, self._last.at) if self._last else (0, None)
        label = "damage" if problem.is_damage else "torn tail"
        text = f"line {problem.line}: {problem.message}"
        tone: Tone = "bad" if problem.is_damage else "warning"
        return TimelineEntry(
            self._stream, seq, at, self._counter.number, (problem.code,), label, text, tone
        )

    def _moment(self, event: Event, label: str, text: str, tone: Tone) -> TimelineEntry:
        place = self._stream, event.seq, event.at, self._counter.number
        return TimelineEntry(
            *place, (event.type,), label, text, tone, getattr(event, "stage", None)
        )


def _call(dispatch: PricedDispatch) -> Call:
    ended, usage = dispatch.ended, dispatch.ended.usage
    tokens = {name: sum([getattr(u, name) for u in usage]) for name in TOKEN_CLASSES if usage}
    model = dispatch.model(usage[0] if usage else None)
    return Call(ended.dispatch_id, ended.request_id or ended.response_id, model, tokens or None)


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
