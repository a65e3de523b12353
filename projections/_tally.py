"""The fold behind run economics: a stream's dispatches, summed into rows that merge.

Usage is summed only within a row, and a row has one set of prices. So each request is priced by
its own day, tier and context size, while memory grows with the rows and not with the events.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Self

from msgspec import Struct, field

from runtally.journal._reader import Entry
from runtally.journal.events import RateRecorded, Usage
from runtally.projections._dispatches import Dispatch, DispatchClass, Pairing
from runtally.projections._hosted._admission import Admission
from runtally.projections._hosted._charges import HostedCharge, hosted_charge
from runtally.projections._omissions import omission as omission
from runtally.projections._prices import NOTHING_USED, Pricer, Quote, Rates, rate_key

_NO_USAGE = (Usage(input=0, cache_read=0, cache_write=0, output=0),)


class Row(Struct, frozen=True, gc=False):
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
    quote: Quote


class Sums(Struct, gc=False):
    """A dispatch with several usage lines counts in the row of its first."""

    dispatches: int = 0
    unpriced: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    web_searches: int = 0
    reported_usd: Decimal = Decimal(0)

    def __add__(self, other: Self) -> "Sums":
        return Sums(*(getattr(self, f) + getattr(other, f) for f in self.__struct_fields__))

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
    omissions: Counter[Omission] = field(default_factory=Counter)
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
            total.rows[row] = total.rows.get(row, Sums()) + sums
        total.unmeasured.update(tally.unmeasured)
        total.omissions.update(tally.omissions)
        total.hosted.update(tally.hosted)
        for key, landing in tally.landings.items():
            total.landings[key] = max(landing, total.landings.get(key, landing))
    return total


class TallyFold:
    def __init__(self, stream: str, rates: Rates) -> None:
        self._stream = stream
        self._pairing = Pairing()
        self._pricer = Pricer(rates)
        self._closed = Tally()
        self._admission = Admission(stream) if stream.startswith("admissions/") else None

    def step(self, entry: Entry) -> None:
        if self._admission is not None:
            self._admission.step(entry)
        for dispatch in self._pairing.step(entry):
            self._book(self._closed, dispatch)
        if isinstance(entry, RateRecorded):
            self._pricer.record(entry.rate)
        elif omitted := omission(entry):
            self._closed.omissions[Omission(self._stream, omitted[0])] += omitted[1]

    def view(self) -> Tally:
        unfinished = Tally()
        for dispatch in self._pairing.unfinished():
            self._book(unfinished, dispatch)
        if self._admission and (charge := hosted_charge(self._admission)):
            unfinished.hosted[self._stream] = charge
        return merge([self._closed, unfinished])

    def _book(self, tally: Tally, dispatch: Dispatch) -> None:
        started, ended, sign = dispatch.started, dispatch.ended, dispatch.sign
        kind, day = dispatch.kind, dispatch.day
        first, priced = True, True
        for usage in (kind != "code_side" and ended.usage) or _NO_USAGE:
            quote = self._pricer.quote(rate_key(dispatch, usage), usage)
            row = Row(
                self._stream,
                started.stage,
                day,
                started.engine,
                started.billing,
                started.model,
                dispatch.model(usage),
                kind,
                dispatch.wasted,
                ended.wrote_bytes == 0,
                quote,
            )
            sums = tally.rows.get(row) or tally.rows.setdefault(row, Sums())
            if first:
                first = False
                sums.dispatches += sign
                if ended.reported_usd:
                    sums.reported_usd += sign * ended.reported_usd
            if quote is NOTHING_USED:
                continue
            if priced and quote.prices is None:
                priced = False
                sums.unpriced += sign
            sums.input += sign * usage.input
            sums.cache_read += sign * usage.cache_read
            sums.cache_write += sign * usage.cache_write
            sums.cache_write_1h += sign * usage.cache_write_1h
            sums.output += sign * usage.output
            sums.web_searches += sign * usage.web_searches
        if kind == "unmeasured":
            self._list_unmeasured(tally, dispatch)
        if ended.wrote_bytes is not None and sign > 0:
            key, size = (self._stream, started.stage or ""), ended.wrote_bytes
            landing = Landing(*key, size > 0, dispatch.at, size)
            tally.landings[key] = max(landing, tally.landings.get(key, landing))

    def _list_unmeasured(self, tally: Tally, dispatch: Dispatch) -> None:
        key = (self._stream, dispatch.started.dispatch_id)
        if dispatch.sign < 0:
            tally.unmeasured.pop(key, None)
        else:
            tally.unmeasured[key] = Unmeasured(
                *key, dispatch.at, dispatch.model(), dispatch.started.stage, dispatch.trouble
            )


def tally(stream: str, entries: Iterable[Entry], rates: Rates) -> Tally:
    fold = TallyFold(stream, rates)
    for entry in entries:
        fold.step(entry)
    return fold.view()
