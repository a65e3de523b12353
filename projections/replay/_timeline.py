"""A stream as moments in words. An action or a dispatch is one moment, from start to end."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import Entry, Problem
from runtally.journal.events import (
    ActionEnded,
    ActionStarted,
    DispatchCorrected,
    DispatchMetered,
    DispatchStarted,
    Event,
    RateRecorded,
)
from runtally.projections.costs import Dispatch, Pairing, Pricer, Rates
from runtally.projections.replay._descriptions import (
    describe_action,
    describe_dispatch,
    describe_event,
)
from runtally.projections.wording import Tone

# A place in a stream: an event's number, or a time.
Cut = int | datetime


class TimelineEntry(Struct, frozen=True):
    """`types` are those of the events in it. `kind` and `usd` are a dispatch's class and cost."""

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


class TimelineFold:
    """Gives each moment once it is whole, and remembers only what is still open."""

    def __init__(self, stream: str, rates: Rates) -> None:
        self._stream = stream
        self._pairing, self._pricer = Pairing(), Pricer(rates)
        self._step = 0
        self._last: Event | None = None
        self._acting: ActionStarted | None = None
        self._held: list[TimelineEntry] = []  # What an action sets off is told after the action.

    def step(self, entry: Entry) -> list[TimelineEntry]:
        if isinstance(entry, Problem):
            self._held.append(self._problem(entry))
        else:
            self._last = entry
            if isinstance(entry, ActionEnded) and self._acting:
                return self._end_action(entry)
            if isinstance(entry, ActionStarted):
                before = self._end_action(None)
                self._acting, self._step = entry, entry.step
                return before
            self._held += self._moments(entry)
        return [] if self._acting else self._end_action(None)

    def unfinished(self, *, live: bool = False) -> list[TimelineEntry]:
        """What is still open. In a `live` run that is no fault."""
        action = [self._action(self._acting, None, live)] if self._acting else []
        return [
            *action,
            *self._held,
            *(self._dispatch(d, live) for d in self._pairing.unfinished()),
        ]

    def _moments(self, event: Event) -> list[TimelineEntry]:
        closed = self._pairing.step(event)
        if isinstance(event, RateRecorded):
            self._pricer.record(event)
        if isinstance(event, DispatchStarted | DispatchMetered):
            return []
        told = [self._dispatch(dispatch) for dispatch in closed[-1:]]
        if told and not isinstance(event, DispatchCorrected):
            return told
        return [*told, self._moment(event, (event.type,), *describe_event(event))]

    def _end_action(self, ended: ActionEnded | None) -> list[TimelineEntry]:
        action = [self._action(self._acting, ended)] if self._acting else []
        held, self._held, self._acting = self._held, [], None
        return action + held

    def _action(
        self, started: ActionStarted, ended: ActionEnded | None, live: bool = False
    ) -> TimelineEntry:
        types = (started.type, ended.type) if ended else (started.type,)
        return self._moment(started, types, *describe_action(started, ended, live=live))

    def _dispatch(self, dispatch: Dispatch, live: bool = False) -> TimelineEntry:
        started, ended = dispatch.started, dispatch.ended
        finished = ended.outcome != "unfinished"
        return TimelineEntry(
            self._stream,
            started.seq or ended.seq,
            dispatch.at,
            self._step,
            (started.type, ended.type) if finished else (started.type,),
            *describe_dispatch(dispatch, live=live),
            stage=started.stage,
            kind=dispatch.kind,
            usd=self._pricer.usd(dispatch),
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


def timeline(
    stream: str, entries: Iterable[Entry], rates: Rates, *, live: bool = False
) -> list[TimelineEntry]:
    """A corrected dispatch keeps its place, and is told as the totals now count it."""
    fold = TimelineFold(stream, rates)
    moments = [moment for entry in entries for moment in fold.step(entry)]
    moments += fold.unfinished(live=live)
    calls: dict[int, TimelineEntry] = {}
    for call in (moment for moment in moments if moment.kind):
        calls[call.seq] = replace(call, step=calls[call.seq].step) if call.seq in calls else call
    others = (moment for moment in moments if not moment.kind)
    return sorted([*calls.values(), *others], key=lambda moment: moment.seq)


class TimelineFilter(Struct, frozen=True):
    """Which moments to show. A type is an event's, whole or up to its dot, or a moment's label."""

    types: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    first: Cut | None = None
    last: Cut | None = None
    quiet: bool = False

    def keeps(self, moment: TimelineEntry) -> bool:
        nouns = (kind.partition(".")[0] for kind in moment.types)
        names = {*moment.types, *nouns, moment.label.partition(" ")[0], moment.kind}
        shown = (
            not names.isdisjoint(self.types) if self.types else self.quiet or moment.tone != "quiet"
        )
        in_stage = not self.stages or moment.stage in self.stages
        return shown and in_stage and self.spans(moment.seq, moment.at)

    def spans(self, seq: int, at: datetime | None) -> bool:
        early = self.first is not None and _is_before(seq, at, self.first)
        return not early and not (self.last is not None and is_after(seq, at, self.last))


def _is_before(seq: int, at: datetime | None, cut: Cut) -> bool:
    return seq < cut if isinstance(cut, int) else at is not None and at < cut


def is_after(seq: int, at: datetime | None, cut: Cut) -> bool:
    return seq > cut if isinstance(cut, int) else at is not None and at > cut
