"""The fold behind run economics: a stream's dispatches, summed into rows that merge.

Usage is summed only within a row, and a row has one set of prices. So each request is priced by
its own day, tier and context size, while memory grows with the rows and not with the events.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from operator import add
from typing import Self

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from runtally.journal._reader import Entry
from runtally.journal.events import DispatchEnded, DispatchStarted, Prices, RateRecorded, Usage
from runtally.projections._dispatches import Dispatch, DispatchClass, Pairing
from runtally.projections._hosted._admission import Admission
from runtally.projections._hosted._charges import HostedCharge, hosted_charge
from runtally.projections._omissions import omission
from runtally.projections._prices import Pricer, Rates, charges

_NO_USAGE = (Usage(input=0, cache_read=0, cache_write=0, output=0),)


class Row(Struct, frozen=True, gc=False, array_like=True):
    """`source` names the prices of a row that is `priced`, and otherwise says why it has none."""

    stream: str
    stage: str | None
    day: date
    engine: str
    billing: str | None
    requested_model: str | None
    model: str
    kind: DispatchClass
    wasted: bool
    wrote_nothing: bool
    priced: bool
    source: str


class Sums(Struct, gc=False, array_like=True):
    """A dispatch with several usage lines counts in the row of its first."""

    dispatches: int = 0
    unpriced: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    web_searches: int = 0
    usd: Decimal = Decimal(0)
    reported_usd: Decimal = Decimal(0)

    def __add__(self, other: Self) -> "Sums":
        return Sums(*map(add, astuple(self), astuple(other)))

    @property
    def usage(self) -> Usage:
        return Usage(
            input=self.input,
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            cache_write_1h=self.cache_write_1h,
            output=self.output,
            web_searches=self.web_searches,
        )


class Unmeasured(Struct, frozen=True):
    stream: str
    dispatch_id: str
    at: datetime
    model: str
    stage: str | None
    reason: str


class Omission(Struct, frozen=True):
    """Lines of a stream that no total includes: `damaged`, `unknown` or `lost`."""

    stream: str
    cause: str


class Landing(Struct, frozen=True, order=True):
    """An imported attempt that said whether it wrote its stage's output."""

    stream: str
    stage: str
    landed: bool
    at: datetime
    size: int


class Tally(Struct):
    rows: dict[Row, Sums] = field(default_factory=dict)
    unmeasured: dict[tuple[str, str], Unmeasured] = field(default_factory=dict)
    omissions: dict[Omission, int] = field(default_factory=dict)
    landings: dict[tuple[str, str], Landing] = field(default_factory=dict)
    hosted: dict[str, HostedCharge] = field(default_factory=dict)

    @property
    def hosts_streams(self) -> set[str]:
        """Downloaded runs. A host paid for their dispatches, and its charge covers them."""
        return {stream for charge in self.hosted.values() for stream in charge.streams}


def merge(tallies: Iterable[Tally]) -> Tally:
    """Associative, and it leaves its arguments as they were."""
    total = Tally()
    for tally in tallies:
        for row, sums in tally.rows.items():
            known = total.rows.get(row)
            total.rows[row] = sums if known is None else known + sums
        total.unmeasured.update(tally.unmeasured)
        for omitted, lines in tally.omissions.items():
            total.omissions[omitted] = total.omissions.get(omitted, 0) + lines
        total.hosted.update(tally.hosted)
        for key, landing in tally.landings.items():
            total.landings[key] = max(landing, total.landings.get(key, landing))
    return total


class TallyFold:
    def __init__(self, stream: str, rates: Rates) -> None:
        self._stream = stream
        self._pairing = Pairing()
        self._pricer = Pricer(rates)
        self._closed = _Booker(stream, self._pricer)
        self._omissions: Counter[Omission] = Counter()
        self._admission = Admission(stream) if stream.startswith("admissions/") else None

    def step(self, entry: Entry) -> None:
        for dispatch in self._pairing.step(entry):
            self._closed.book(dispatch)
        if type(entry) is DispatchStarted or type(entry) is DispatchEnded:
            return
        if self._admission is not None:
            self._admission.step(entry)
        if isinstance(entry, RateRecorded):
            self._pricer.record(entry)
        elif omitted := omission(entry):
            self._omissions[Omission(self._stream, omitted[0])] += omitted[1]

    def view(self) -> Tally:
        unfinished = _Booker(self._stream, self._pricer)
        for dispatch in self._pairing.unfinished():
            unfinished.book(dispatch)
        rest = Tally(omissions=self._omissions)
        if self._admission and (charge := hosted_charge(self._admission)):
            rest.hosted[self._stream] = charge
        return merge([self._closed.view(), unfinished.view(), rest])


class _Booker:
    """Adds dispatches to their rows. Finding a row is slow, so it remembers the way to each."""

    def __init__(self, stream: str, pricer: Pricer) -> None:
        self._stream, self._pricer = stream, pricer
        self._sums: dict[tuple[Row, Prices | None], Sums] = {}
        self._ways: dict[tuple[object, ...], tuple[bool, Sums]] = {}
        self._lists = Tally()

    def book(self, dispatch: Dispatch) -> None:
        started, ended, sign, kind = dispatch.started, dispatch.ended, dispatch.sign, dispatch.kind
        first = all_priced = True
        for usage in (kind != "code_side" and ended.usage) or _NO_USAGE:
            # All that a row and its prices depend on.
            way = (
                started.stage,
                dispatch.day,
                started.engine,
                started.billing,
                started.model,
                usage.model,
                kind,
                ended.outcome,
                ended.wrote_bytes == 0,
                ended.tier,
                ended.region,
                self._pricer.era(dispatch),
                self._pricer.shape(usage),
            )
            priced, sums = self._ways.get(way) or self._find(way, dispatch, usage)
            if first:
                first = False
                sums.dispatches += sign
                if ended.reported_usd:
                    sums.reported_usd += sign * ended.reported_usd
            if all_priced and not priced:
                all_priced = False
                sums.unpriced += sign
            sums.input += sign * usage.input
            sums.cache_read += sign * usage.cache_read
            sums.cache_write += sign * usage.cache_write
            sums.output += sign * usage.output
            if usage.cache_write_1h or usage.web_searches:
                sums.cache_write_1h += sign * usage.cache_write_1h
                sums.web_searches += sign * usage.web_searches
        if kind == "unmeasured":
            self._list_unmeasured(dispatch)
        if ended.wrote_bytes is not None and sign > 0:
            key, size = (self._stream, started.stage or ""), ended.wrote_bytes
            landing, landings = Landing(*key, size > 0, dispatch.at, size), self._lists.landings
            landings[key] = max(landing, landings.get(key, landing))

    def view(self) -> Tally:
        rows: dict[Row, Sums] = {}
        for (row, prices), sums in self._sums.items():
            usd = sum(charges(sums.usage, prices).values() if prices else (), Decimal(0))
            priced = replace(sums, usd=usd)
            rows[row] = rows[row] + priced if row in rows else priced
        # Corrections can empty a row.
        return replace(self._lists, rows={row: s for row, s in rows.items() if s != Sums()})

    def _find(self, way: tuple[object, ...], dispatch: Dispatch, usage: Usage) -> tuple[bool, Sums]:
        started, pricing = dispatch.started, self._pricer.price(dispatch, usage)
        row = Row(
            self._stream,
            started.stage,
            dispatch.day,
            started.engine,
            started.billing,
            started.model,
            dispatch.model(usage),
            dispatch.kind,
            dispatch.wasted,
            dispatch.ended.wrote_bytes == 0,
            pricing.prices is not None,
            pricing.source,
        )
        found = row.priced, self._sums.setdefault((row, pricing.prices), Sums())
        # Only now does the pricer know this model's context bands, so the shape may have changed.
        self._ways[(*way[:-1], self._pricer.shape(usage))] = found
        return found

    def _list_unmeasured(self, dispatch: Dispatch) -> None:
        key = (self._stream, dispatch.started.dispatch_id)
        if dispatch.sign < 0:
            self._lists.unmeasured.pop(key, None)
        else:
            self._lists.unmeasured[key] = Unmeasured(
                *key, dispatch.at, dispatch.model(), dispatch.started.stage, dispatch.trouble
            )


def tally(stream: str, entries: Iterable[Entry], rates: Rates) -> Tally:
    fold = TallyFold(stream, rates)
    for entry in entries:
        fold.step(entry)
    return fold.view()
