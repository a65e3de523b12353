"""The fold behind run economics: a stream's dispatches, summed into rows that merge.

Usage is summed only within a row, and a row has one set of prices. So each request is priced by
its own day, tier and context size, while memory grows with the rows and not with the events.
"""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from msgspec.structs import replace

from runtally.journal import Entry
from runtally.journal.events import DispatchEnded, DispatchStarted, Prices, RateRecorded, Usage
from runtally.projections.admissions import admission_in, hosted_charge
from runtally.projections.costs._dispatches import Dispatch, Pairing
from runtally.projections.costs._prices import Pricer, Rates, charges
from runtally.projections.costs._tally import (
    Omission,
    StageOutput,
    Sums,
    Tally,
    TallyRow,
    list_unmeasured,
    merge_tallies,
)
from runtally.projections.fold import omission

_NO_USAGE = (Usage(input=0, cache_read=0, cache_write=0, output=0),)


class TallyFold:
    def __init__(self, stream: str, rates: Rates) -> None:
        self._stream = stream
        self._pairing = Pairing()
        self._pricer = Pricer(rates)
        self._closed = _Booker(stream, self._pricer)
        self._omissions: Counter[Omission] = Counter()
        self._admission = admission_in(stream)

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
        return merge_tallies([self._closed.view(), unfinished.view(), rest])


class _Booker:
    """Adds dispatches to their rows. Finding a row is slow, so it remembers the way to each."""

    def __init__(self, stream: str, pricer: Pricer) -> None:
        self._stream, self._pricer = stream, pricer
        self._sums: dict[tuple[TallyRow, Prices | None], Sums] = {}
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
                self._pricer.rates_version(dispatch),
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
            list_unmeasured(self._lists.unmeasured, self._stream, dispatch)
        if ended.wrote_bytes is not None and sign > 0:
            key, size = (self._stream, started.stage or ""), ended.wrote_bytes
            landing, landings = StageOutput(*key, size > 0, dispatch.at, size), self._lists.landings
            landings[key] = max(landing, landings.get(key, landing))

    def view(self) -> Tally:
        rows: dict[TallyRow, Sums] = {}
        for (row, prices), sums in self._sums.items():
            usd = sum(charges(sums.usage, prices).values() if prices else (), Decimal(0))
            priced = replace(sums, usd=usd)
            rows[row] = rows[row] + priced if row in rows else priced
        # Corrections can empty a row.
        return replace(self._lists, rows={row: s for row, s in rows.items() if s != Sums()})

    def _find(self, way: tuple[object, ...], dispatch: Dispatch, usage: Usage) -> tuple[bool, Sums]:
        started, pricing = dispatch.started, self._pricer.price(dispatch, usage)
        row = TallyRow(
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


def tally(stream: str, entries: Iterable[Entry], rates: Rates) -> Tally:
    fold = TallyFold(stream, rates)
    for entry in entries:
        fold.step(entry)
    return fold.view()
