"""A stream's status and tally, from a fold that can be stopped, kept and taken up again."""

from bisect import bisect
from collections.abc import Callable, Iterable
from heapq import merge
from typing import NamedTuple

from msgspec import Struct

from runtally.journal import Entry
from runtally.journal.events import DispatchEnded, DispatchStarted, Event, RateRecorded, StreamHead
from runtally.projections import costs
from runtally.projections.costs import Tally, TallyFold
from runtally.projections.runs import RunFold, RunStatus


class StreamSummary(Struct):
    """`head` is the last event that it covers. Whoever read the lines adds it."""

    run: RunStatus
    tally: Tally
    head: StreamHead | None = None


class Recipe(NamedTuple):
    """All that a summary depends on, apart from its stream."""

    rates: costs.Rates
    by_request: costs.ByRequest | None = None
    with_fingerprints: bool = False


class FoldState(Struct):
    run: RunStatus
    omitted: int
    tally: Tally
    pairing: costs.Pairing
    recorded: list[RateRecorded]


class SummedSpan(Struct):
    span: costs.Span
    tally: Tally
    fingerprints: costs.Fingerprints


def sum_span(stream: str, recipe: Recipe, blocks: Iterable[list[Event]]) -> SummedSpan | None:
    """The work on a stretch of a stream that can be done anywhere, in any order."""
    tally, marks = TallyFold(stream, recipe.by_request), costs.Fingerprints()
    price, add = costs.DispatchStream(recipe.rates, tally.step).price, tally.add

    def take(started: DispatchStarted, ended: DispatchEnded) -> None:
        add(price(started, ended, ended))
        if recipe.with_fingerprints:
            marks.step(ended)

    span = costs.split_span(blocks, take)
    return SummedSpan(span, tally.view(), marks) if span else None


class SummaryFold:
    def __init__(self, stream: str, recipe: Recipe, before: FoldState | None = None) -> None:
        self._stream, self.recipe, self.fingerprints = stream, recipe, costs.Fingerprints()
        self._run = RunFold(stream, before.run, before.omitted) if before else RunFold(stream)
        self._tally = TallyFold(stream, recipe.by_request, before.tally if before else None)
        self._dispatches = costs.DispatchStream(recipe.rates, self._tally.step)
        if before:
            self._dispatches.pairing, self._dispatches.recorded = before.pairing, before.recorded

    def step(self, entry: Entry) -> None:
        self._run.step(entry)
        self._count(entry)

    def join(self, part: SummedSpan) -> bool:
        """Take the next stretch as it was summed apart, if that gives what stepping would."""
        span, pairing = part.span, self._dispatches.pairing
        if self._dispatches.recorded or pairing.knows_any(span.ids):
            return False
        self._tally.join(part.tally)
        self.fingerprints.join(part.fingerprints)
        # The pairing forgets old ids, so it must meet each event with the ids that came before it.
        done = 0
        for event in span.rest:
            ended = bisect(span.ends, event.seq)
            pairing.remember(span.ids[done:ended])
            self._count(event)
            done = ended
        pairing.remember(span.ids[done:])
        for event in merge(span.rest, filter(None, [span.last]), key=lambda event: event.seq):
            self._run.step(event)
        return True

    def also_tell(self, listener: Callable[[costs.Item], object]) -> None:
        """Of all that is stepped from now on."""

        def emit(item: costs.Item) -> None:
            self._tally.step(item)
            listener(item)

        self._dispatches.emit = emit

    def unfinished(self) -> list[costs.PricedDispatch]:
        return self._dispatches.unfinished()

    def state(self) -> FoldState:
        """An admission's stream cannot be taken up again, and is never long."""
        run, dispatches = self._run, self._dispatches
        tally = self._tally.view()
        return FoldState(run.view(), run.omitted, tally, dispatches.pairing, dispatches.recorded)

    def view(self) -> StreamSummary:
        tally = self._tally.view()
        if unfinished := self.unfinished():
            with_those = TallyFold(self._stream, self.recipe.by_request, tally)
            for dispatch in unfinished:
                with_those.add(dispatch)
            tally = with_those.view()
        return StreamSummary(self._run.view(), tally)

    def _count(self, entry: Entry) -> None:
        self._dispatches.step(entry)
        if self.recipe.with_fingerprints:
            self.fingerprints.step(entry)
