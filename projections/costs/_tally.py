"""The fold that sums one stream's priced dispatches into a tally."""

from collections.abc import Iterable
from datetime import UTC, date, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from runtally.journal import ADMISSIONS, Entry
from runtally.journal.events import DispatchStarted, GapExplained, Usage
from runtally.projections.admissions import Admission, hosted_charge
from runtally.projections.costs._dispatches import Dispatch
from runtally.projections.costs._ledger import (
    Amount,
    StageOutput,
    Sums,
    Tally,
    TallyRow,
    Unmeasured,
    add,
)
from runtally.projections.costs._priced import Item, Priced, PricedDispatch
from runtally.projections.costs._prices import Rates
from runtally.projections.costs._rules import NOTHING_USED, Pricing
from runtally.projections.costs._units import FIELDS, MEDIA, amounts, charges, is_tokens
from runtally.projections.fold import fold
from runtally.projections.providers import vendor_of

DAY = timedelta(days=1)
# How long a logged call is taken to have lasted, when its log does not say.
ASSUMED_LENGTH = timedelta(minutes=10)
_HOUR_MS = 3_600_000
_NO_USAGE = ((Usage(input=0, cache_read=0, cache_write=0, output=0), NOTHING_USED),)


class ByRequest(NamedTuple):
    """Calls that need a row each, since a bill lists them one by one."""

    vendors: tuple[str, ...]
    first_day: date
    last_day: date


class _Group(NamedTuple):
    """Usage at one set of prices. It is summed first and priced once, unless it is `itemised`."""

    row: TallyRow
    pricing: Pricing
    itemised: bool
    sums: Sums
    sign: int


class TallyFold:
    """It goes on from `before`, which it then owns, if that is given."""

    def __init__(
        self, stream: str, by_request: ByRequest | None = None, before: Tally | None = None
    ) -> None:
        self._tally, self._by_request = before or Tally(stream=stream), by_request
        self._admission = Admission(stream) if ADMISSIONS.holds(stream) else None
        self._vendor_of = cache(vendor_of)
        # Making a row is slow, so each is kept under the values that decide it.
        self._groups: dict[tuple[object, ...], _Group] = {}

    def step(self, item: Item) -> None:
        if type(item) is DispatchStarted:  # half of all items
            return
        if isinstance(item, PricedDispatch):
            self.add(item)
            return
        self._tally.note(item)
        if isinstance(item, GapExplained):
            self._tally.explanations.append(item)
        if self._admission is not None:
            self._admission.step(item)

    def join(self, part: Tally) -> None:
        """Add dispatches of the same stream that were summed elsewhere."""
        self._tally.add(part)

    def view(self) -> Tally:
        tally, groups, self._groups = self._tally, self._groups, {}
        for row, pricing, itemised, sums, sign in groups.values():
            if not itemised:
                _charge(sums, _usage_in(sums, sign), pricing, sign)
            tally.add_row(row, sums)
        view = Tally(stream=tally.stream, hosts_streams=tally.hosts_streams)
        view.omissions |= tally.omissions
        view.add(tally)
        if self._admission and (charge := hosted_charge(self._admission)):
            view.hosted = {view.stream: charge}
        return view

    def add(self, dispatch: PricedDispatch) -> None:
        started, ended, sign, kind = dispatch.started, dispatch.ended, dispatch.sign, dispatch.kind
        at, other_day = started.called_at or started.at, None
        # Most calls are nowhere near midnight.
        elapsed_ms = ended.elapsed_ms if ended.elapsed_ms or not started.called_at else 0
        short = elapsed_ms is not None and elapsed_ms < _HOUR_MS
        if not (short and at.tzinfo is UTC and 0 < at.hour < 23):
            other_day = _other_day(dispatch)
        response_id = self._response_id(dispatch) if self._by_request else None
        first = all_priced = True
        for usage, pricing in dispatch.lines or _NO_USAGE:
            itemised = bool(
                usage.details or usage.unbilled or usage.cache_write_1h > usage.cache_write
            )
            key = (
                pricing,
                started.stage,
                started.engine,
                started.billing,
                started.model,
                kind,
                ended.outcome,
                ended.wrote_bytes == 0,
                tuple(started.labels.items()) if started.labels else None,
                # A rate's key holds the day and the model.
                None if pricing.key else (dispatch.day, usage.model, dispatch.stated_usd is None),
                other_day,
                response_id,
                itemised,
                sign,
            )
            group = self._groups.get(key)
            if group is None:
                row = self._row(dispatch, usage, pricing, other_day, response_id)
                group = self._groups[key] = _Group(row, pricing, itemised, Sums(), sign)
            sums = group[3]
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
            if itemised and not usage.unbilled:
                _charge(sums, usage, pricing, sign)
            if kind == "unmeasured":
                self._list_unmeasured(dispatch, group.row)
        if (size := ended.wrote_bytes) is not None and sign > 0:
            stream, stage = self._tally.stream, started.stage or ""
            self._tally.add_output(StageOutput(stream, stage, size > 0, dispatch.at, size))

    def _response_id(self, dispatch: Dispatch) -> str | None:
        vendors, first_day, last_day = self._by_request or ((), date.max, date.min)
        listed = self._vendor_of(dispatch.started.engine) in vendors
        return (
            dispatch.ended.response_id if listed and first_day <= dispatch.day <= last_day else None
        )

    def _list_unmeasured(self, dispatch: Dispatch, row: TallyRow) -> None:
        """Add it to the list, or take a corrected one off it."""
        key = row.stream, dispatch.started.dispatch_id
        if dispatch.sign < 0:
            self._tally.unmeasured.pop(key, None)
        else:
            listed = Unmeasured(*key, dispatch.at, row.model, row.stage, dispatch.trouble)
            self._tally.unmeasured[key] = listed, row

    def _row(
        self,
        dispatch: PricedDispatch,
        usage: Usage,
        pricing: Pricing,
        other_day: date | None,
        response_id: str | None,
    ) -> TallyRow:
        started = dispatch.started
        return TallyRow(
            stream=self._tally.stream,
            stage=started.stage,
            day=dispatch.day,
            other_day=other_day,
            engine=started.engine,
            billing=started.billing,
            requested_model=started.model,
            model=dispatch.model(usage),
            kind=dispatch.kind,
            wasted=dispatch.wasted,
            wrote_nothing=dispatch.ended.wrote_bytes == 0,
            priced=pricing.prices is not None,
            stated=dispatch.stated_usd is not None,
            source=pricing.source,
            caveat=pricing.caveat,
            rate_key=pricing.key,
            labels=tuple((started.labels or {}).items()),
            response_id=response_id,
        )


def _usage_in(sums: Sums, sign: int) -> Usage:
    return Usage(**{unit: sign * getattr(sums, unit) for unit in FIELDS})


def _charge(sums: Sums, usage: Usage, pricing: Pricing, sign: int) -> None:
    usd = charges(usage, pricing.prices) if pricing.prices else {}
    sums.usd += sign * sum(usd.values())
    for unit, count in amounts(usage).items():
        # Where the biller stated the charge, its bill counts only tokens and searches.
        if count and (pricing.key or is_tokens(unit) or unit == "web_searches"):
            unpriced = sign * count if pricing.key and unit not in usd else 0
            amount = Amount(sign * usd.get(unit, Decimal(0)), sign * count, unpriced)
            add(sums.billed, MEDIA.get(unit, unit), amount)


def _other_day(dispatch: Dispatch) -> date | None:
    """The day before or after its own on which the dispatch was, or may have been, under way."""
    at, ended = dispatch.at, dispatch.ended
    length = None if ended.elapsed_ms is None else timedelta(milliseconds=ended.elapsed_ms)
    if dispatch.started.called_at:  # A log's time may be the call's start or its end.
        length = ASSUMED_LENGTH if length is None else min(length, DAY / 2)
        start, end = at - length, at + length
    else:
        start, end = at, ended.at.astimezone(UTC) if length is None else at + length
    if start.date() < at.date():
        return start.date()
    return end.date() if end.date() > at.date() else None


def tally(stream: str, entries: Iterable[Entry], rates: Rates) -> Tally:
    return fold(entries, Priced(rates, TallyFold(stream)))
