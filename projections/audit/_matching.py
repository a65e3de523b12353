"""Setting the journal's usage beside a statement's lines, at the finest grain that it has."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import zip_longest

from msgspec import Struct, field

from runtally.journal.events import BilledLine, Coverage
from runtally.projections.audit._books import REPORTED, Books, LineKey
from runtally.projections.audit._scope import covering
from runtally.projections.costs import NOTHING, Amount, add, is_tokens

# In place of a token type: a count of requests, and charges that are not for usage.
REQUESTS = "requests"
NOT_USAGE = ("credit", "tax", "adjustment", "purchase")
# Where each token type is counted in a request's line.
_PLACES = {
    "input": 0,
    "cache_write": 0,
    "cache_write_1h": 0,
    "cache_write_12h": 0,
    "cache_read": 1,
    "output": 2,
}

Counts = tuple[int, ...]


class Pair(Struct):
    """Both sides of one line. The statement's side is None for what it does not give."""

    billed_usd: Decimal | None = None
    rounding_usd: Decimal = Decimal(0)
    billed_counts: Counts | None = None
    on_statement: bool = False
    journal: Amount | None = None
    journal_counts: Counts = ()
    tokens: int = 0
    reported: bool = False
    dispatches: Counter[str] = field(default_factory=Counter)
    labelled: dict[str, Amount] = field(default_factory=dict)
    # Usage near midnight, by the other day: this line's that may be billed there, and the reverse.
    may_leave: dict[date, Amount] = field(default_factory=dict)
    may_arrive: dict[date, Amount] = field(default_factory=dict)

    @property
    def is_floor(self) -> bool:
        """Whether the journal's amount leaves out some of what its calls used."""
        unknown = self.dispatches["unmeasured"] or self.dispatches["streamed"]
        return bool(unknown or (self.journal or NOTHING).unpriced)

    @property
    def gap_usd(self) -> Decimal | None:
        return None if self.billed_usd is None else self.billed_usd - (self.journal or NOTHING).usd

    @property
    def gap_counts(self) -> Counts | None:
        if self.billed_counts is None:
            return None
        return plus(self.billed_counts, tuple(-count for count in self.journal_counts))


def plus(a: Counts, b: Counts) -> Counts:
    return tuple(x + y for x, y in zip_longest(a, b, fillvalue=0))


def key_of(line: BilledLine) -> LineKey:
    return LineKey(line.provider, line.day, line.model, line.token_type, line.request_id)


def pairs(
    covers: Sequence[Coverage], lines: Sequence[BilledLine], books: Books
) -> dict[LineKey, Pair]:
    lines = [line for line in lines if line.token_type != REQUESTS]
    finder = _LineFinder(covers, lines, books)
    paired: dict[LineKey, Pair] = defaultdict(Pair)
    for line in lines:
        pair = paired[finder.of_billed(key_of(line))]
        pair.on_statement = True
        if line.usd is not None:
            pair.billed_usd = (pair.billed_usd or 0) + line.usd
            pair.rounding_usd += line.rounding_usd
        if line.counts:
            pair.billed_counts = plus(pair.billed_counts or (), line.counts)
    for key, amount in books.amounts.items():
        _enter(paired, finder, key, amount)
    for (key, value), amount in books.labelled.items():
        if money_key := finder.of_money(key):
            add(paired[money_key].labelled, value, amount)
    for (key, kind), count in books.dispatches.items():
        if count and (request := finder.requests.get((key.provider, key.request_id))):
            paired[request].dispatches[kind] += count
    for (key, other_day), amount in books.at_midnight.items():
        for line_key in finder.lines_of(key) & paired.keys():
            add(paired[line_key].may_leave, other_day, amount)
        for line_key in finder.lines_of(key._replace(day=other_day)) & paired.keys():
            add(paired[line_key].may_arrive, key.day, amount)
    # A count of zero says that the statement has none of that type.
    return {
        key: pair
        for key, pair in paired.items()
        if pair.billed_usd is not None or any((*(pair.billed_counts or ()), *pair.journal_counts))
    }


def dispatches_of(lines: Collection[LineKey], books: Books) -> dict[LineKey, Counter[str]]:
    """By class: the dispatches of each line's request, or else of its day and model."""
    requests = {(line.provider, line.request_id) for line in lines if line.request_id}
    found: dict[object, Counter[str]] = defaultdict(Counter)
    for (key, kind), count in books.dispatches.items():
        if (request := (key.provider, key.request_id)) in requests:
            found[request][kind] += count
        else:
            for model in {key.model, None}:
                found[key.provider, key.day, model][kind] += count

    def behind(line: LineKey) -> Counter[str]:
        if line.token_type in NOT_USAGE:
            return Counter()
        return found[(line.provider, line.request_id) if line.request_id else line[:3]]

    return {line: behind(line) for line in lines}


def _enter(
    paired: dict[LineKey, Pair], finder: "_LineFinder", key: LineKey, amount: Amount
) -> None:
    money_key, count_key = finder.of_money(key), finder.of_count(key)
    if money_key:
        paired[money_key].billed_usd = paired[money_key].billed_usd or Decimal(0)
    # Where no statement gives money, the journal's is still shown beside its tokens.
    if shown := money_key or count_key:
        paired[shown].journal = (paired[shown].journal or NOTHING) + amount
        paired[shown].tokens += amount.tokens if is_tokens(key.token_type or "") else 0
        paired[shown].reported |= key.token_type == REPORTED
    if count_key:
        pair = paired[count_key]
        place = 0 if count_key.token_type else _PLACES[key.token_type or ""]
        pair.journal_counts = plus(pair.journal_counts, (0,) * place + (amount.tokens,))
        pair.billed_counts = pair.billed_counts or ()


class _LineFinder:
    """Finds the line on which a piece of the journal's usage belongs."""

    def __init__(self, covers: Sequence[Coverage], lines: Sequence[BilledLine], books: Books):
        self._covers = covers
        usage = [line for line in lines if line.token_type not in NOT_USAGE]
        self._money = _Lines([key_of(line) for line in usage if line.usd is not None])
        self._counts = _Lines([key_of(line) for line in usage if line.counts])
        self.requests: dict[tuple[str, str | None], LineKey] = {
            (x.provider, x.request_id): key_of(x) for x in usage if x.request_id
        }
        self._journalled = {(key.provider, key.request_id) for key, _ in books.dispatches}
        self._without_ids = {key[:3] for key in books.amounts if key.request_id is None}

    def of_billed(self, key: LineKey) -> LineKey:
        """Requests are pooled by day and model where the journal kept no ids to match them by."""
        if key[:3] in self._without_ids and (key.provider, key.request_id) not in self._journalled:
            return key._replace(request_id=None)
        return key

    def lines_of(self, key: LineKey) -> set[LineKey]:
        return {line for line in (self.of_money(key), self.of_count(key)) if line}

    def of_money(self, key: LineKey) -> LineKey | None:
        covers = [c for c in covering(self._covers, key.provider, key.day) if c.money]
        return self._find(key, covers, self._money)

    def of_count(self, key: LineKey) -> LineKey | None:
        request = self.requests.get((key.provider, key.request_id))
        if request and not (key.token_type in _PLACES and request in self._counts):
            return None
        covers = covering(self._covers, key.provider, key.day)
        counted_as = "cache_write" if key.token_type == "cache_write_12h" else key.token_type
        return self._find(key, [c for c in covers if counted_as in c.counted], self._counts)

    def _find(self, key: LineKey, covers: Sequence[Coverage], lines: "_Lines") -> LineKey | None:
        if request := self.requests.get((key.provider, key.request_id)):
            return request
        if not covers:
            return None
        if any(cover.by_request for cover in covers):
            return key._replace(token_type=None)
        return lines.nearest(key._replace(request_id=None))


class _Lines:
    def __init__(self, keys: Sequence[LineKey]) -> None:
        self._keys = set(keys)
        providers = {key.provider for key in keys}
        self._no_models = providers - {key.provider for key in keys if key.model}
        self._no_types = providers - {key.provider for key in keys if key.token_type}

    def __contains__(self, key: LineKey) -> bool:
        return key in self._keys

    def nearest(self, key: LineKey) -> LineKey:
        """The finest line that holds the key, or else a new one as fine as the others."""
        return next((coarser for coarser in _coarsenings(key) if coarser in self._keys), None) or (
            key._replace(
                model=None if key.provider in self._no_models else key.model,
                token_type=None if key.provider in self._no_types else key.token_type,
            )
        )


def _coarsenings(key: LineKey) -> Iterator[LineKey]:
    for token_type in (key.token_type, None):
        for model in (key.model, None):
            yield key._replace(model=model, token_type=token_type)
