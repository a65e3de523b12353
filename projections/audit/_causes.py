"""Whether a line matches, and if not, what could explain its gap.

A cause accounts for a gap only when the figures prove it. One that is merely likely is named, and
the gap stays unexplained.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from runtally.journal.events import BilledLine
from runtally.projections.audit._books import Books, LineKey
from runtally.projections.audit._matching import NOT_USAGE, REQUESTS, Pair, plus
from runtally.projections.costs import NOTHING, Amount


class Cause(NamedTuple):
    word: str
    proven: bool = False


class RequestCount(Struct, frozen=True):
    """A statement's count of requests, beside the dispatches that could have been billed."""

    provider: str
    day: date
    model: str | None
    billed: int
    with_usage: int
    unmeasured: int


def matches(pair: Pair) -> bool:
    if any(pair.gap_counts or ()):
        return False
    gap = pair.gap_usd
    return gap is None or (abs(gap) <= pair.rounding_usd and not (pair.journal or NOTHING).unpriced)


class Causes:
    def __init__(self, paired: Mapping[LineKey, Pair], lines: Sequence[BilledLine], books: Books):
        self._paired = paired
        self._billed_requests = {(x.provider, x.request_id) for x in lines if x.request_id}
        self._by_day: dict[tuple[str, date], Counter[tuple[str | None, str]]] = defaultdict(Counter)
        for (key, kind), count in books.dispatches.items():
            if (key.provider, key.request_id) not in self._billed_requests:
                self._by_day[key.provider, key.day][key.model, kind] += count
        self._counted: dict[tuple[str, date], list[LineKey]] = defaultdict(list)
        for key, pair in paired.items():
            if pair.gap_counts is not None:
                self._counted[key.provider, key.day].append(key)
        counted = Counter[LineKey]()
        for line in lines:
            if line.token_type == REQUESTS:
                counted[LineKey(line.provider, line.day, line.model)] += sum(line.counts)
        self.request_counts = {key: self._count(key, n) for key, n in counted.items() if n}

    def of(self, key: LineKey) -> list[Cause]:
        """For a line that does not match: proven causes first, then the likeliest."""
        return sorted(self._find(key, self._paired[key]), key=lambda cause: not cause.proven)

    def _find(self, key: LineKey, pair: Pair) -> Iterator[Cause]:
        if key.token_type in NOT_USAGE:
            yield Cause(key.token_type or "", proven=True)
            return
        counts, unpriced = pair.gap_counts, (pair.journal or NOTHING).unpriced
        tokens_agree = counts is not None and not any(counts) and any(pair.journal_counts)
        if unpriced and pair.billed_usd is not None:
            yield Cause("unpriced")
        if tokens_agree:
            if not unpriced:
                yield Cause("rate", proven=True) if pair.billed_usd else Cause("not_billed")
            return
        if max(counts or (pair.gap_usd or 0,)) > 0:
            yield from map(Cause, self._unknown_usage(key, pair))
        yield from self._midnight(key, pair)
        if counts is None and pair.journal and not unpriced and self._finer_tokens_agree(key):
            yield Cause("rate")  # Not proven: such a line may hold charges that have no tokens.
        if not (pair.journal or any(pair.journal_counts) or pair.dispatches):
            yield Cause("not_journalled")
        elif not (pair.on_statement and (pair.billed_usd or any(pair.billed_counts or ()))):
            yield Cause("not_billed")

    def _finer_tokens_agree(self, key: LineKey) -> bool:
        """For money that is not grouped as finely as the tokens beside it."""
        finer = [
            self._paired[other]
            for other in self._counted[key.provider, key.day]
            if key.model in (None, other.model) and key.token_type in (None, other.token_type)
        ]
        return bool(finer) and not (key.request_id or any(any(p.gap_counts or ()) for p in finer))

    def _unknown_usage(self, key: LineKey, pair: Pair) -> list[str]:
        if pair.dispatches:  # The request was found by its id, so no other dispatch is to blame.
            return [kind for kind in ("unmeasured", "streamed") if pair.dispatches[kind]]
        day = self._that_day(key)
        count = self.request_counts.get(LineKey(*key[:3]))
        if count and count.billed <= count.with_usage:
            del day["unmeasured"]  # The provider counted none of them.
        return [kind for kind in ("unmeasured", "streamed") if day[kind]]

    def _that_day(self, key: LineKey) -> Counter[str]:
        kinds = Counter[str]()
        for (model, kind), count in self._by_day[key.provider, key.day].items():
            if key.model is None or model in (key.model, None):
                kinds[kind] += count
        return kinds

    def _count(self, key: LineKey, billed: int) -> RequestCount:
        kinds = self._that_day(key)
        with_usage = kinds["measured"] + kinds["streamed"]
        return RequestCount(*key[:3], billed, with_usage, kinds["unmeasured"])

    def _midnight(self, key: LineKey, pair: Pair) -> Iterator[Cause]:
        """Proven when one day beside it has the same gap the other way, and is not needed twice."""
        if not key.request_id and _within(pair, sum(_movable(pair).values(), NOTHING)):
            others = self._opposites(key)
            yield Cause("midnight", len(others) == 1 and self._opposites(others[0]) == [key])

    def _opposites(self, key: LineKey) -> list[LineKey]:
        pair = self._paired[key]
        near = (key._replace(day=day) for day, it in _movable(pair).items() if _within(pair, it))
        return [k for k in near if k in self._paired and _cancel(pair, self._paired[k])]


def _movable(pair: Pair) -> Mapping[date, Amount]:
    """The usage near midnight that would narrow this gap, by the other day."""
    gap = sum(pair.gap_counts or ()) or pair.gap_usd or 0
    return pair.may_arrive if gap > 0 else pair.may_leave


def _within(pair: Pair, near: Amount) -> bool:
    if near == NOTHING:
        return False
    if pair.gap_counts is not None:
        return abs(sum(pair.gap_counts)) <= near.tokens
    return abs(pair.gap_usd or Decimal(0)) <= near.usd + pair.rounding_usd


def _cancel(a: Pair, b: Pair) -> bool:
    if matches(b) or any(plus(a.gap_counts or (), b.gap_counts or ())):
        return False
    return abs((a.gap_usd or Decimal(0)) + (b.gap_usd or 0)) <= a.rounding_usd + b.rounding_usd
