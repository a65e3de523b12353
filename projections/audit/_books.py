"""The journal's side of a reconciliation: a fold over one stream, and a merge of its results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, timedelta
from decimal import Decimal
from typing import NamedTuple, TypeVar

from msgspec import Struct, field

from runtally.journal.events import Coverage, GapExplained
from runtally.projections.costs import (
    FREE,
    Dispatch,
    DispatchClass,
    Item,
    PricedDispatch,
    RateKey,
    StreamSums,
    amounts,
    charges,
)
from runtally.projections.providers import SIMULATED, model_name, provider_named, vendor_of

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
    """`at_midnight` has usage under its own key and the other day on which it may be billed."""

    amounts: dict[LineKey, Amount] = field(default_factory=dict)
    at_midnight: dict[tuple[LineKey, date], Amount] = field(default_factory=dict)
    dispatches: Counter[tuple[LineKey, DispatchClass]] = field(default_factory=Counter)
    not_compared: Counter[str] = field(default_factory=Counter)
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
        total.explanations += part.explanations
        total.rate_keys |= part.rate_keys
        total.rate_sources |= part.rate_sources
        total.unpriced_reasons |= part.unpriced_reasons
    return total


def add(sums: dict[_Key, Amount], key: _Key, amount: Amount) -> None:
    sums[key] = sums.get(key, NOTHING) + amount
    if sums[key] == NOTHING:  # as when a correction takes it all back
        del sums[key]


def biller(dispatch: Dispatch) -> str:
    """Whose statement a dispatch belongs on."""
    started = dispatch.started
    if started.engine != SIMULATED.name and started.billing in ("subscription", "cloud"):
        return started.billing
    return vendor_of(started.engine) or f"engine {started.engine}"


def covering(covers: Iterable[Coverage], provider: str, day: date) -> list[Coverage]:
    return [c for c in covers if c.provider == provider and c.first_day <= day <= c.last_day]


class BooksFold:
    def __init__(self, stream: str, covers: Sequence[Coverage]) -> None:
        self._books, self._covers = Books(stream=stream), covers

    def step(self, item: Item) -> None:
        if isinstance(item, PricedDispatch):
            self._add(item)
        elif isinstance(item, GapExplained):
            self._books.explanations.append(item)
        else:
            self._books.note(item)

    def view(self) -> Books:
        return self._books

    def _add(self, dispatch: PricedDispatch) -> None:
        books, kind, provider, day = self._books, dispatch.kind, biller(dispatch), dispatch.day
        if kind in FREE:
            return
        ours = [cover for cover in self._covers if cover.provider == provider]
        if not covering(ours, provider, day):
            books.not_compared["other days" if ours else provider] += dispatch.sign
        elif kind == "unmeasured":
            books.list_unmeasured(dispatch)
        # A call on the day before or after may have been billed on a day that is covered.
        near = [cover for cover in ours if cover.first_day - DAY <= day <= cover.last_day + DAY]
        if not near:
            return
        request = dispatch.ended.response_id if any(c.by_request for c in near) else None
        first = next(iter(dispatch.ended.usage), None)
        named = (first and first.model) or dispatch.started.model
        whole = LineKey(provider, day, model_name(named) if named else None, None, request)
        books.dispatches[whole, kind] += dispatch.sign
        other_day = _other_day(dispatch)
        for key, amount in self._amounts(dispatch, whole):
            add(books.amounts, key, amount)
            if other_day:
                add(books.at_midnight, (key, other_day), amount)

    def _amounts(self, dispatch: PricedDispatch, key: LineKey) -> Iterator[tuple[LineKey, Amount]]:
        books, sign, provider = self._books, dispatch.sign, provider_named(dispatch.started.engine)
        reported = dispatch.ended.reported_usd if provider and provider.states_charge else None
        if reported is not None:
            yield key._replace(token_type=REPORTED), Amount(sign * reported)
        for usage, pricing in dispatch.lines:
            usd: dict[str, Decimal] | None = {}
            if reported is None and pricing.key:
                books.rate_keys.add(pricing.key)
                usd = charges(usage, pricing.prices) if pricing.prices else None
                (books.unpriced_reasons if usd is None else books.rate_sources).add(pricing.source)
            model = model_name(dispatch.model(usage))
            for unit, count in amounts(usage).items():
                if count:
                    cost = sign * (usd or {}).get(unit, Decimal(0))
                    amount = Amount(cost, sign * count, sign * count if usd is None else 0)
                    yield key._replace(model=model, token_type=unit), amount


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
