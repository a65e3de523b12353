"""The journal's side of a reconciliation: a fold over one stream, and a merge of its results."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from runtally.journal.events import GapExplained
from runtally.projections.audit._scope import Scope, covering
from runtally.projections.costs import (
    FREE,
    MEDIA,
    RULES,
    Dispatch,
    DispatchClass,
    Item,
    PricedDispatch,
    RateKey,
    Rules,
    StreamSums,
    amounts,
    charges,
    is_tokens,
)

DAY = timedelta(days=1)
# How long a logged call is taken to have lasted, when its log does not say.
ASSUMED_LENGTH = timedelta(minutes=10)
# In place of a token type: what the provider said at the time that a request cost.
REPORTED = "reported"

_Key = TypeVar("_Key")


class LineKey(NamedTuple):
    provider: str
    day: date
    model: str | None = None
    token_type: str | None = None
    request_id: str | None = None


class Amount(Struct, frozen=True, gc=False):
    """`unpriced` is the part of `tokens` that `usd` leaves out."""

    usd: Decimal = Decimal(0)
    tokens: int = 0
    unpriced: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.usd + other.usd, self.tokens + other.tokens, self.unpriced + other.unpriced
        )


NOTHING = Amount()


class Books(StreamSums, kw_only=True):
    """`at_midnight` has usage under its own key and the other day on which it may be billed.

    `labelled` has the part of `amounts` that carries each value of the scope's label.
    In `aside_usd`, `tokens` counts the dispatches with a cost, and `unpriced` those whose cost is
    not complete.
    """

    amounts: dict[LineKey, Amount] = field(default_factory=dict)
    at_midnight: dict[tuple[LineKey, date], Amount] = field(default_factory=dict)
    dispatches: Counter[tuple[LineKey, DispatchClass]] = field(default_factory=Counter)
    not_compared: Counter[str] = field(default_factory=Counter)
    labelled: dict[tuple[LineKey, str], Amount] = field(default_factory=dict)
    aside_usd: dict[str, Amount] = field(default_factory=dict)
    caveats: Counter[str] = field(default_factory=Counter)
    explanations: list[GapExplained] = field(default_factory=list)
    rate_keys: set[RateKey] = field(default_factory=set)
    rate_sources: set[str] = field(default_factory=set)
    unpriced_reasons: set[str] = field(default_factory=set)


def merge_books(parts: Iterable[Books]) -> Books:
    """Give it all the streams at once, since one of them may say that a host paid for another."""
    total = Books()
    for part in total.absorb(parts):
        for key, amount in part.amounts.items():
            add(total.amounts, key, amount)
        for move, amount in part.at_midnight.items():
            add(total.at_midnight, move, amount)
        total.dispatches.update(part.dispatches)
        total.not_compared.update(part.not_compared)
        for share, amount in part.labelled.items():
            add(total.labelled, share, amount)
        for why, amount in part.aside_usd.items():
            add(total.aside_usd, why, amount)
        total.caveats.update(part.caveats)
        total.explanations += part.explanations
        total.rate_keys |= part.rate_keys
        total.rate_sources |= part.rate_sources
        total.unpriced_reasons |= part.unpriced_reasons
    return total


def add(sums: dict[_Key, Amount], key: _Key, amount: Amount) -> None:
    sums[key] = sums.get(key, NOTHING) + amount
    if sums[key] == NOTHING:  # as when a correction takes it all back
        del sums[key]


class BooksFold:
    def __init__(self, stream: str, scope: Scope, rules: Rules = RULES) -> None:
        self._books, self._scope, self._rules = Books(stream=stream), scope, rules
        self._billed_name = cache(rules.billed_name)
        self._billers: dict[tuple[str, str | None], str] = {}

    def step(self, item: Item) -> None:
        if isinstance(item, PricedDispatch):
            self._add(item)
        elif isinstance(item, GapExplained):
            model = item.model and self._rules.explained_name(item.provider, item.model)
            self._books.explanations.append(replace(item, model=model))
        else:
            self._books.note(item)

    def view(self) -> Books:
        return self._books

    def _add(self, dispatch: PricedDispatch) -> None:
        books, started, kind, day = self._books, dispatch.started, dispatch.kind, dispatch.day
        if kind in FREE:
            return
        paid_by = started.engine, started.billing
        if paid_by not in self._billers:
            self._billers[paid_by] = self._rules.biller(started, self._scope.covers)
        provider = self._billers[paid_by]
        ours = [cover for cover in self._scope.covers if cover.provider == provider]
        if ours and (owner := self._scope.other_owner(started)):
            self._set_aside(dispatch, f"other {owner}s")
            return
        if not covering(ours, provider, day):
            self._set_aside(dispatch, "other days" if ours else provider)
        elif kind == "unmeasured":
            books.list_unmeasured(dispatch)
        else:
            for _, pricing in dispatch.lines:
                if pricing.caveat:
                    books.caveats[pricing.caveat] += dispatch.sign
        # A call on the day before or after may have been billed on a day that is covered.
        near = [cover for cover in ours if cover.first_day - DAY <= day <= cover.last_day + DAY]
        if not near:
            return
        request = dispatch.ended.response_id if any(c.by_request for c in near) else None
        first = next(iter(dispatch.ended.usage), None)
        named = (first and first.model) or started.model
        model = self._billed_name(started.engine, named) if named else None
        whole = LineKey(provider, day, model, None, request)
        books.dispatches[whole, kind] += dispatch.sign
        other_day, label = _other_day(dispatch), self._scope.label
        value = started.labels.get(label) if label and started.labels else None
        for key, amount in self._amounts(dispatch, whole):
            add(books.amounts, key, amount)
            if value:
                add(books.labelled, (key, value), amount)
            if other_day:
                add(books.at_midnight, (key, other_day), amount)

    def _set_aside(self, dispatch: PricedDispatch, why: str) -> None:
        books, cost, sign = self._books, dispatch.cost, dispatch.sign
        books.not_compared[why] += sign
        if cost.usd is not None:
            add(books.aside_usd, why, Amount(sign * cost.usd, sign))
        if cost.basis != "complete":
            add(books.aside_usd, why, Amount(unpriced=sign))

    def _amounts(self, dispatch: PricedDispatch, key: LineKey) -> Iterator[tuple[LineKey, Amount]]:
        books, sign = self._books, dispatch.sign
        # Without what another vendor charges for a call that was made with the user's own key.
        reported = None if dispatch.stated_usd is None else dispatch.ended.reported_usd
        if reported is not None:
            yield key._replace(token_type=REPORTED), Amount(sign * reported)
        for usage, pricing in dispatch.lines:
            if usage.unbilled:
                continue
            if pricing.key:
                books.rate_keys.add(pricing.key)
                (books.rate_sources if pricing.prices else books.unpriced_reasons).add(
                    pricing.source
                )
            usd = charges(usage, pricing.prices) if pricing.prices else {}
            model = self._billed_name(dispatch.started.engine, dispatch.model(usage))
            for unit, count in amounts(usage).items():
                if count and (pricing.key or is_tokens(unit) or unit == "web_searches"):
                    unpriced = sign * count if pricing.key and unit not in usd else 0
                    amount = Amount(sign * usd.get(unit, Decimal(0)), sign * count, unpriced)
                    yield key._replace(model=model, token_type=MEDIA.get(unit, unit)), amount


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
