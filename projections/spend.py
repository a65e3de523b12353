"""Spend by day, split one way, and how much of each budget it used."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from datetime import date
from decimal import Decimal
from typing import NamedTuple, TypeVar

from runtally.journal.events import Budget
from runtally.projections.caps import capped_label, period_start
from runtally.projections.costs import FREE, Rows, TallyRow, cost_of_rows
from runtally.projections.money import Cost

K = TypeVar("K")


class Spend(NamedTuple):
    """`exact_usd` is of calls whose cost is complete, and `floor_usd` of those that may cost more.

    `unknown` counts the dispatches that have no figure at all.
    """

    cost: Cost
    dispatches: int
    exact_usd: Decimal
    floor_usd: Decimal
    unknown: int


def spend_of(rows: Rows, *, whole: bool) -> Spend:
    exact, floor, unknown = Decimal(0), Decimal(0), 0
    for row, sums in rows:
        if row.kind in FREE:
            continue
        if row.kind == "unmeasured" or not row.priced:
            unknown += sums.dispatches or sums.unpriced
        elif row.kind == "measured" and not row.caveat:
            exact += sums.usd
        else:
            floor += sums.usd
    dispatches = sum(sums.dispatches for _, sums in rows)
    return Spend(cost_of_rows(rows, whole=whole), dispatches, exact, floor, unknown)


def spend_by(rows: Rows, key: Callable[[TallyRow], K], partial: Set[str]) -> dict[K, Spend]:
    """The dearest comes first. `partial` are the streams that lack lines."""
    groups: dict[K, Rows] = defaultdict(list)
    for row, sums in rows:
        groups[key(row)].append((row, sums))
    each = (
        (name, spend_of(some, whole=partial.isdisjoint(row.stream for row, _ in some)))
        for name, some in groups.items()
    )
    return dict(sorted(each, key=lambda pair: -(pair[1].cost.usd or 0)))


class BudgetUse(NamedTuple):
    """In the day or the month, starting on `first_day`, in which it was used most."""

    budget: Budget
    label: str | None
    first_day: date | None
    cost: Cost


def budget_use(
    budgets: Iterable[Budget], rows: Rows, streams: Set[str], partial: Set[str]
) -> Iterator[BudgetUse]:
    """`streams` are the gateway's, since its caps count no other calls."""
    ours = [(row, sums) for row, sums in rows if row.stream in streams]
    for budget in budgets:

        def account(row: TallyRow, budget: Budget = budget) -> tuple[str | None, date]:
            return capped_label(budget.label, dict(row.labels)), period_start(budget.per, row.day)

        most: dict[str | None, BudgetUse] = {}
        for (label, first), spend in spend_by(ours, account, partial).items():
            if label or not budget.label:
                most.setdefault(label, BudgetUse(budget, label, first, spend.cost))
        yield from most.values() or [
            BudgetUse(
                budget, budget.label, None, spend_of([], whole=partial.isdisjoint(streams)).cost
            )
        ]
