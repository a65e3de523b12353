"""The journal's side of a reconciliation: the part of a tally that a bill is about."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from runtally.journal.events import ArchivedCalls, Coverage, GapExplained
from runtally.projections import costs
from runtally.projections.audit._scope import Scope, covering
from runtally.projections.costs import DAY, Amount, DispatchClass, Rules, Tally, TallyRow, add

# In place of a token type: what the provider said at the time that a request cost.
REPORTED = "reported"


class LineKey(NamedTuple):
    provider: str
    day: date
    model: str | None = None
    token_type: str | None = None
    request_id: str | None = None


class Doubt(NamedTuple):
    """Calls on the bill that may have cost more than is known. `value` is their label's."""

    day: date
    value: str | None


class Books(Struct, kw_only=True):
    """`at_midnight` has usage under its own key and the other day on which it may be billed.

    `labelled` has the part of `amounts` that carries each value of the scope's label, and `aside`
    has what no statement covers, by the reason. `archived` are the bill's calls that have left.
    """

    left_out: dict[str, int]
    explanations: list[GapExplained]
    archived: list[ArchivedCalls] = field(default_factory=list)
    doubts: set[Doubt] = field(default_factory=set)
    amounts: dict[LineKey, Amount] = field(default_factory=dict)
    at_midnight: dict[tuple[LineKey, date], Amount] = field(default_factory=dict)
    labelled: dict[tuple[LineKey, str], Amount] = field(default_factory=dict)
    dispatches: Counter[tuple[LineKey, DispatchClass]] = field(default_factory=Counter)
    unmeasured: list[costs.Unmeasured] = field(default_factory=list)
    aside: dict[str, costs.Rows] = field(default_factory=dict)
    caveats: set[str] = field(default_factory=set)
    rate_keys: set[costs.RateKey] = field(default_factory=set)
    rate_sources: set[str] = field(default_factory=set)
    unpriced_reasons: set[str] = field(default_factory=set)

    def lacks_calls(self, day: date | None = None) -> bool:
        """On that day, or on any. A line that cannot be read may be of any day."""
        gone = costs.any_archived(self.archived, day or date.min, day or date.max)
        return any(self.left_out.values()) or gone


def books_of(
    tally: Tally, scope: Scope, rules: Rules = costs.RULES, archived: Iterable[ArchivedCalls] = ()
) -> Books:
    explanations = [
        replace(each, model=each.model and rules.explained_name(each.provider, each.model))
        for each in tally.explanations
    ]
    keeper = _Bookkeeper(Books(left_out=tally.left_out, explanations=explanations), scope, rules)
    for row, sums in tally.rows.items():
        if row.kind not in costs.FREE:
            keeper.enter(row, sums)
    unmeasured = tally.unmeasured_in_order
    keeper.books.unmeasured = [each for each, row in unmeasured if not keeper.why_aside(row)]
    keeper.books.archived = [each for each in archived if on_bill(each, scope.covers, rules)]
    return keeper.books


def on_bill(
    calls: ArchivedCalls, covers: Sequence[Coverage], rules: Rules, margin: timedelta = timedelta()
) -> bool:
    """Whether the statements may be about some of these calls."""
    provider = rules.biller(calls.engine, calls.billing, covers)
    return any(
        cover.first_day - margin <= calls.last_day and calls.first_day <= cover.last_day + margin
        for cover in covers
        if cover.provider == provider
    )


class _Bookkeeper:
    def __init__(self, books: Books, scope: Scope, rules: Rules) -> None:
        self.books, self._scope = books, scope
        self._name = cache(rules.billed_name)
        self._biller = cache(lambda engine, billing: rules.biller(engine, billing, scope.covers))

    def why_aside(self, row: TallyRow) -> str | None:
        provider, covers = self._biller(row.engine, row.billing), self._scope.covers
        if not any(cover.provider == provider for cover in covers):
            return provider
        if owner := self._scope.other_owner(dict(row.labels)):
            return f"other {owner}s"
        return None if covering(covers, provider, row.day) else "other days"

    def enter(self, row: TallyRow, sums: costs.Sums) -> None:
        books, provider = self.books, self._biller(row.engine, row.billing)
        value = dict(row.labels).get(self._scope.label or "")
        if why := self.why_aside(row):
            books.aside.setdefault(why, []).append((row, sums))
        elif costs.cost_of_rows([(row, sums)]).basis != "complete":
            books.doubts.add(Doubt(row.day, value))
            if row.caveat:
                books.caveats.add(row.caveat)
        # A call on the day before or after may have been billed on a day that is covered.
        ours = (cover for cover in self._scope.covers if cover.provider == provider)
        near = [cover for cover in ours if cover.first_day - DAY <= row.day <= cover.last_day + DAY]
        if not near or why not in (None, "other days"):
            return
        request = row.response_id if any(cover.by_request for cover in near) else None
        model = self._name(row.engine, row.model)
        whole = LineKey(
            provider, row.day, None if row.model.endswith(costs.NO_MODEL) else model, None, request
        )
        if sums.dispatches:
            books.dispatches[whole, row.kind] += sums.dispatches
        if row.rate_key:
            books.rate_keys.add(row.rate_key)
            (books.rate_sources if row.priced else books.unpriced_reasons).add(row.source)
        for key, amount in _amounts(row, sums, whole, model):
            add(books.amounts, key, amount)
            if value:
                add(books.labelled, (key, value), amount)
            if row.other_day:
                add(books.at_midnight, (key, row.other_day), amount)


def _amounts(
    row: TallyRow, sums: costs.Sums, whole: LineKey, model: str
) -> Iterator[tuple[LineKey, Amount]]:
    if row.stated:  # without what another vendor charges for a call with the user's own key
        yield whole._replace(token_type=REPORTED), Amount(sums.reported_usd)
    for unit, amount in sums.billed.items():
        yield LineKey(whole.provider, whole.day, model, unit, whole.request_id), amount
