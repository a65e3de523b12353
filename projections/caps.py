"""Caps on what any program spends: a fold over what its calls have booked, and a decision."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from runtally.journal.events import BudgetReached, BudgetWarned, DispatchStarted
from runtally.projections.costs import Item, PricedDispatch
from runtally.projections.money import dollars

GATEWAY = "runtally gateway"  # the subject of its runs, whose calls share its caps
RECENT_CALLS = 5
ZERO = Decimal(0)


def booked_usd(dispatch: PricedDispatch) -> Decimal:
    """A call counts at its cost once that is certain, and else at no less than its projection."""
    cost = dispatch.cost
    usd = cost.usd or ZERO
    return usd if cost.basis == "complete" else max(usd, dispatch.started.projected_usd or ZERO)


def capped_label(of_cap: str | None, labels: Mapping[str, str]) -> str | None:
    """The NAME=VALUE under which a call counts toward a cap on a label, if it does."""
    name = (of_cap or "").partition("=")[0]
    label = f"{name}={labels[name]}" if name in labels else None
    return label if of_cap in (name, label) else None


def period_start(per: str, day: date) -> date:
    """The first day of the period that holds this one."""
    return {"run": date.min, "day": day, "month": day.replace(day=1)}[per]


class Cap(Struct, frozen=True, kw_only=True):
    """`label` is NAME=VALUE, or NAME for a cap on each of its values, or None for all calls."""

    max_usd: Decimal
    per: Literal["run", "day", "month"]
    label: str | None = None
    warn_usd: Decimal | None = None
    webhook: str | None = None


@dataclass(eq=False)
class Account:
    """One cap's bookings for one label in one period. `held_usd` is for calls in flight."""

    cap: Cap
    label: str | None
    period: date
    spent_usd: Decimal = ZERO
    held_usd: Decimal = ZERO
    refused: bool = False
    warned: bool = False


# A model, and the accounts that its calls count in.
Kind = tuple[str | None, frozenset[Account]]


class Caps:
    """Takes priced dispatches, whose starts must have their times."""

    def __init__(self, caps: Sequence[Cap]) -> None:
        self.caps = caps
        self._accounts: dict[tuple[Cap, str | None, date], Account] = {}
        self._held: dict[str, Decimal] = {}
        self._recent: dict[Kind, deque[Decimal]] = defaultdict(lambda: deque(maxlen=RECENT_CALLS))

    def accounts(self, started: DispatchStarted) -> list[Account]:
        """Those that this call counts in."""
        day, labels, found = (started.called_at or started.at).date(), started.labels or {}, []
        for cap in self.caps:
            if (label := capped_label(cap.label, labels)) or cap.label is None:
                found.append(self._account(cap, label, day))
        return list(dict.fromkeys(found))

    def projection(self, started: DispatchStarted, estimate_usd: Decimal) -> Decimal:
        """No less than a recent call cost, since a request does not show all that it will use."""
        return max(estimate_usd, self._dearest_usd(started))

    def refusal(self, started: DispatchStarted) -> BudgetReached | None:
        """The figures of the first cap that the call's projection does not fit."""
        next_usd = started.projected_usd or ZERO
        for account in self.accounts(started):
            booked = account.spent_usd + account.held_usd
            if booked + next_usd > account.cap.max_usd:
                account.refused = True
                return BudgetReached(
                    scope=account.cap.per,
                    label=account.label,
                    stage=started.stage or "",
                    cap_usd=account.cap.max_usd,
                    spent_usd=booked,
                    next_usd=next_usd,
                    dearest_usd=self._dearest_usd(started),
                    report_usd=ZERO,
                    waiting_usd=ZERO,
                )
        return None

    def warnings(self, started: DispatchStarted) -> list[tuple[Cap, BudgetWarned]]:
        """Those now due for this call's accounts: once a period, at the level or at a refusal."""
        due = []
        for account in self.accounts(started):
            cap = account.cap
            if cap.warn_usd is None or cap.per == "run" or account.warned:
                continue
            if account.refused or account.spent_usd >= cap.warn_usd:
                account.warned = True
                warning = BudgetWarned(
                    per=cap.per,
                    first_day=account.period,
                    label=account.label,
                    cap_usd=cap.max_usd,
                    warn_usd=cap.warn_usd,
                    spent_usd=account.spent_usd,
                )
                due.append((cap, warning))
        return due

    def step(self, item: Item) -> None:
        if isinstance(item, DispatchStarted) and item.dispatch_id not in self._held:
            usd = self._held[item.dispatch_id] = item.projected_usd or ZERO
            for account in self.accounts(item):
                account.held_usd += usd
        elif isinstance(item, PricedDispatch):
            held, usd = self._held.pop(item.started.dispatch_id, ZERO), booked_usd(item)
            for account in self.accounts(item.started):
                account.held_usd -= held
                account.spent_usd += item.sign * usd
            if item.kind == "measured" and item.sign > 0 and (kind := self._kind(item.started))[1]:
                self._recent[kind].append(item.cost.usd or ZERO)
        elif isinstance(item, BudgetWarned):
            for cap in self.caps:
                if (cap.per, cap.max_usd, cap.warn_usd) == (item.per, item.cap_usd, item.warn_usd):
                    self._account(cap, item.label, item.first_day).warned = True

    def forget_before(self, day: date) -> None:
        """Drop the periods that were over by then, so that memory stays flat."""
        self._accounts = {
            key: account
            for key, account in self._accounts.items()
            if account.period >= period_start(account.cap.per, day) or account.held_usd
        }
        kept = set(self._accounts.values())
        for kind in [kind for kind in self._recent if not kind[1] <= kept]:
            del self._recent[kind]

    def _kind(self, started: DispatchStarted) -> Kind:
        """A cap that teams share must not make one team's dear call the measure of another's."""
        return started.model, frozenset(self.accounts(started))

    def _dearest_usd(self, started: DispatchStarted) -> Decimal:
        return max(self._recent.get(self._kind(started), ()), default=ZERO)

    def _account(self, cap: Cap, label: str | None, day: date) -> Account:
        key = cap, label, period_start(cap.per, day)
        if key not in self._accounts:
            self._accounts[key] = Account(*key)
        return self._accounts[key]


def cap_words(usd: Decimal, per: str, label: str | None) -> str:
    period = f"for the {per}" if per in ("run", "job") else f"a {per}"
    return f"the cap of {dollars(usd)} {period}" + (f" on {label}" if label else "")


def refusal_words(reached: BudgetReached) -> str:
    return (
        f"{cap_words(reached.cap_usd, reached.scope, reached.label)} has "
        f"{dollars(reached.spent_usd)} spent or in flight, and the call could cost "
        f"{dollars(reached.next_usd)}"
    )


def warning_words(warned: BudgetWarned) -> str:
    cap = cap_words(warned.cap_usd, warned.per, warned.label)
    refusing = ", and a call was refused" if warned.spent_usd < warned.warn_usd else ""
    return f"{cap} has {dollars(warned.spent_usd)} spent{refusing}"
