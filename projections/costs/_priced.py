"""The one stream of priced dispatches, and the one rule for how certain a cost is.

The tally, the books, the timeline, the budget and the export all take their dispatches from here.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC
from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import Generic, TypeVar

from runtally.journal import Entry
from runtally.journal.events import DispatchEnded, DispatchStarted, RateRecorded, Usage
from runtally.projections.costs._dispatches import FREE, Dispatch, DispatchClass, Pairing
from runtally.projections.costs._prices import Rates
from runtally.projections.costs._rules import STATED, Pricing, with_caveats
from runtally.projections.fold import Fold
from runtally.projections.money import Cost

V = TypeVar("V")
# A part of a cost: its dispatches' class, and its dollars or None where there is no price.
CostPart = tuple[DispatchClass, Decimal | None]


class PricedDispatch(Dispatch, frozen=True, gc=False):
    """`closed_by` is the event that ended or corrected it, and None while it is open.

    `stated_usd` is the charge that its biller stated. Its lines then cost nothing of their own.
    """

    lines: tuple[tuple[Usage, Pricing], ...] = ()
    closed_by: Entry | None = None
    stated_usd: Decimal | None = None

    @property
    def cost(self) -> Cost:
        kind = self.kind
        parts = [(kind, pricing.usd(usage)) for usage, pricing in self.lines]
        if self.stated_usd is not None:
            parts.append((kind, self.stated_usd))
        return cost_of(parts or [(kind, None)], whole=not self.caveats)

    @property
    def caveats(self) -> list[str]:
        """Why the usage that it has may have cost more."""
        reasons = (each.caveat if each.prices else each.source for _, each in self.lines)
        return list(dict.fromkeys(filter(None, reasons)))


Item = Entry | PricedDispatch


class DispatchStream:
    """Pairs and prices one stream's dispatches as its entries arrive.

    `emit` is given each entry in turn, with a priced dispatch in place of each `dispatch.ended`.
    Ahead of a correction it is given the dispatch that is taken back, and then the new one.
    """

    def __init__(self, rates: Rates, emit: Callable[[Item], object]) -> None:
        self.pairing, self._rates, self.emit = Pairing(), rates, emit
        self._rules, self._states_charge = rates.rules, cache(rates.rules.states_charge)
        self.recorded: list[RateRecorded] = []
        # A rate is looked up once for each model, day and tier.
        self._bands: dict[tuple[object, ...], list[Pricing]] = {}

    def step(self, entry: Entry) -> None:
        for dispatch in self.pairing.step(entry):
            self.emit(self.price(dispatch.started, dispatch.ended, entry, dispatch.sign))
        if type(entry) is not DispatchEnded:
            if type(entry) is RateRecorded:
                self.recorded.append(entry)
            self.emit(entry)

    def unfinished(self) -> list[PricedDispatch]:
        return [self.price(each.started, each.ended, None) for each in self.pairing.unfinished()]

    def finish(self) -> None:
        """Emit the dispatches that never ended."""
        unfinished, self.pairing = self.unfinished(), Pairing()
        for dispatch in unfinished:
            self.emit(dispatch)

    def price(
        self, started: DispatchStarted, ended: DispatchEnded, by: Entry | None, sign: int = 1
    ) -> PricedDispatch:
        lines: tuple[tuple[Usage, Pricing], ...] = ()
        if ended.reported_usd is not None and self._states_charge(started.engine):
            lines = tuple((usage, with_caveats(STATED, usage)) for usage in ended.usage)
            stated = ended.reported_usd + (ended.upstream_usd or 0)
            return PricedDispatch(started, ended, sign, lines, by, stated)
        version = self._rates_version(started, ended) if self.recorded else 0
        for usage in () if started.code_side else ended.usage:
            at = started.called_at or started.at
            day = (at if at.tzinfo is UTC else at.astimezone(UTC)).date()
            asked = (
                started.engine,
                started.model,
                usage.model,
                day,
                ended.tier,
                ended.region,
                version,
            )
            bands = self._bands.get(asked)
            bands = bands or self._look_up(Dispatch(started, ended), usage, version, asked)
            lines += ((usage, self._rules.pricing(usage, bands)),)
        return PricedDispatch(started, ended, sign, lines, by)

    def _look_up(
        self, dispatch: Dispatch, usage: Usage, version: int, asked: tuple[object, ...]
    ) -> list[Pricing]:
        started, ended = dispatch.started, dispatch.ended
        model = self._rules.priced_model(started, dispatch.model(usage))
        key = self._rules.key(started.engine, model, dispatch.at, ended.tier, ended.region)
        place = asked if key.half_hour is None else (*asked, key.half_hour)
        if place not in self._bands:
            recorded = [event.rate for event in self.recorded[:version]]
            self._bands[place] = self._rates.bands(key, recorded)
        return self._bands[place]

    def _rates_version(self, started: DispatchStarted, ended: DispatchEnded) -> int:
        """How many rates had been recorded when it ended, or with no end, when it started.

        So a later rate changes neither its cost nor what a correction takes back.
        """
        if seq := ended.seq or started.seq:
            return bisect_left(self.recorded, seq, key=attrgetter("seq"))
        return len(self.recorded)


class Priced(DispatchStream, Generic[V]):
    """Makes a fold over priced dispatches into a fold over a whole stream's entries."""

    def __init__(self, rates: Rates, inner: Fold[Item, V]) -> None:
        super().__init__(rates, inner.step)
        self._inner = inner

    def view(self) -> V:
        self.finish()
        return self._inner.view()


def priced(entries: Iterable[Entry], rates: Rates) -> Iterator[Item]:
    """The same items, for a caller that loops over them."""
    items: list[Item] = []
    stream = DispatchStream(rates, items.append)
    for entry in entries:
        stream.step(entry)
        yield from items
        items.clear()
    stream.finish()
    yield from items


def cost_of(parts: Iterable[CostPart], *, whole: bool = True) -> Cost:
    """Complete only if every billable part is measured and priced, and no line is missing.

    Otherwise it is a floor, or unknown where nothing that may have been billed has a price.
    """
    billable = [(kind, usd) for kind, usd in parts if kind not in FREE]
    known = [usd for kind, usd in billable if usd is not None and kind != "unmeasured"]
    if billable and not known:
        return Cost(None, "unknown")
    exact = whole and all(kind == "measured" and usd is not None for kind, usd in billable)
    return Cost(sum(known, Decimal(0)), "complete" if exact else "lower_bound")
