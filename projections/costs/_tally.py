"""The tally behind run economics: a stream's dispatches, summed into rows that merge.

Usage is summed only within a row, and a row has one set of prices. So each request is priced by
its own day, tier and context size, while memory grows with the rows and not with the events.
"""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from operator import add
from typing import Self

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from runtally.journal import ADMISSIONS, Entry
from runtally.journal.events import DispatchStarted, Usage
from runtally.projections.admissions import Admission, HostedCharge, hosted_charge
from runtally.projections.costs._dispatches import DispatchClass
from runtally.projections.costs._priced import Item, Priced, PricedDispatch
from runtally.projections.costs._prices import Rates
from runtally.projections.costs._rules import NOTHING_USED, Pricing, RateKey
from runtally.projections.costs._sums import StreamSums
from runtally.projections.fold import fold

_NO_USAGE = ((Usage(input=0, cache_read=0, cache_write=0, output=0), NOTHING_USED),)


class TallyRow(Struct, frozen=True, gc=False, array_like=True):
    """`source` names the prices of a row that is `priced`, and otherwise says why it has none.

    A `caveat` says why a priced row's cost is only a floor.
    """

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
    caveat: str | None
    labels: tuple[tuple[str, str], ...]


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


class StageOutput(Struct, frozen=True, order=True):
    """An imported attempt that said whether it wrote its stage's file. The greatest one counts."""

    stream: str
    stage: str
    written: bool
    at: datetime
    size: int


class Tally(StreamSums, kw_only=True):
    rows: dict[TallyRow, Sums] = field(default_factory=dict)
    outputs: dict[tuple[str, str], StageOutput] = field(default_factory=dict)
    hosted: dict[str, HostedCharge] = field(default_factory=dict)
    own_rate_keys: set[RateKey] = field(default_factory=set)

    def add_row(self, row: TallyRow, sums: Sums) -> None:
        self.rows[row] = self.rows[row] + sums if row in self.rows else sums

    def add_output(self, output: StageOutput) -> None:
        key = output.stream, output.stage
        self.outputs[key] = max(output, self.outputs.get(key, output))


class TallyFold:
    def __init__(self, stream: str) -> None:
        self._tally = Tally(stream=stream)
        self._admission = Admission(stream) if ADMISSIONS.holds(stream) else None
        self._sums: dict[tuple[TallyRow, Pricing], Sums] = {}
        # Making a row is slow, so each row's sums are also kept under the values that decide it.
        self._shortcuts: dict[tuple[object, ...], Sums] = {}

    def step(self, item: Item) -> None:
        if type(item) is DispatchStarted:  # half of all items
            return
        if isinstance(item, PricedDispatch):
            self._add(item)
            return
        self._tally.note(item)
        if self._admission is not None:
            self._admission.step(item)

    def view(self) -> Tally:
        view = replace(self._tally, rows={}, own_rate_keys=set())
        for (row, pricing), sums in self._sums.items():
            if sums != Sums():  # Corrections can empty a row.
                view.add_row(row, replace(sums, usd=sums.usd + (pricing.usd(sums.usage) or 0)))
                if pricing.own and pricing.key:
                    view.own_rate_keys.add(pricing.key)
        if self._admission and (charge := hosted_charge(self._admission)):
            view.hosted = {view.stream: charge}
        return view

    def _add(self, dispatch: PricedDispatch) -> None:
        started, ended, sign, kind = dispatch.started, dispatch.ended, dispatch.sign, dispatch.kind
        first = all_priced = True
        for usage, pricing in dispatch.lines or _NO_USAGE:
            shortcut = (
                started.stage,
                started.engine,
                started.billing,
                started.model,
                tuple(started.labels.items()) if started.labels else None,
                kind,
                ended.outcome,
                ended.wrote_bytes == 0,
                pricing,
                None if pricing.key else (dispatch.day, usage.model),  # A key holds both.
            )
            sums = self._shortcuts.get(shortcut)
            if sums is None:
                sums = self._shortcuts[shortcut] = self._sums_for(dispatch, usage, pricing)
            if first:
                first = False
                sums.dispatches += sign
                if ended.reported_usd:
                    sums.reported_usd += sign * ended.reported_usd
                if dispatch.stated_usd:
                    sums.usd += sign * dispatch.stated_usd
            if all_priced and (pricing.prices is None or pricing.caveat):
                all_priced = False
                sums.unpriced += sign
            sums.input += sign * usage.input
            sums.cache_read += sign * usage.cache_read
            sums.cache_write += sign * usage.cache_write
            sums.output += sign * usage.output
            if usage.cache_write_1h or usage.web_searches:
                sums.cache_write_1h += sign * usage.cache_write_1h
                sums.web_searches += sign * usage.web_searches
            if usage.details and pricing.prices:
                # They are too various to sum, so the difference that they make is priced at once.
                plain = pricing.usd(replace(usage, details=None)) or 0
                sums.usd += sign * ((pricing.usd(usage) or Decimal(0)) - plain)
        if kind == "unmeasured":
            self._tally.list_unmeasured(dispatch)
        if (size := ended.wrote_bytes) is not None and sign > 0:
            stream, stage = self._tally.stream, started.stage or ""
            self._tally.add_output(StageOutput(stream, stage, size > 0, dispatch.at, size))

    def _sums_for(self, dispatch: PricedDispatch, usage: Usage, pricing: Pricing) -> Sums:
        started = dispatch.started
        row = TallyRow(
            stream=self._tally.stream,
            stage=started.stage,
            day=dispatch.day,
            engine=started.engine,
            billing=started.billing,
            requested_model=started.model,
            model=dispatch.model(usage),
            kind=dispatch.kind,
            wasted=dispatch.wasted,
            wrote_nothing=dispatch.ended.wrote_bytes == 0,
            priced=pricing.prices is not None,
            source=pricing.source,
            caveat=pricing.caveat,
            labels=tuple((started.labels or {}).items()),
        )
        return self._sums.setdefault((row, pricing), Sums())


def tally(stream: str, entries: Iterable[Entry], rates: Rates) -> Tally:
    return fold(entries, Priced(rates, TallyFold(stream)))


def merge_tallies(tallies: Iterable[Tally]) -> Tally:
    """Give it all the streams at once, since one of them may say that a host paid for another."""
    total = Tally()
    for part in total.absorb(tallies):
        for row, sums in part.rows.items():
            total.add_row(row, sums)
        for output in part.outputs.values():
            total.add_output(output)
        total.hosted |= part.hosted
        total.own_rate_keys |= part.own_rate_keys
    return total
