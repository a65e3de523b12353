"""Whether the next call fits: a fold over what a run has booked, and a decision."""

from collections import deque
from decimal import Decimal
from typing import Literal

from runtally.journal.events import BudgetReached, DispatchStarted, Event
from runtally.projections.caps import booked_usd
from runtally.projections.costs import DispatchStream, Item, PricedDispatch, Rates

RECENT_TURNS = 5
TURN_MARGIN, REPORT_MARGIN, SLACK = Decimal("1.5"), Decimal("1.3"), Decimal("0.03")
ZERO = Decimal(0)


class JobBudget:
    """The cap that runs share. A call in flight counts, so runs side by side cannot overshoot."""

    def __init__(self, cap_usd: Decimal | None = None, paying_runs: int = 1) -> None:
        self.cap_usd, self._paying_runs = cap_usd, max(paying_runs, 1)
        self.runs: list[Budget] = []

    @property
    def waiting_usd(self) -> Decimal:
        """An equal share for each run yet to start, so that the first cannot spend it all."""
        waiting = max(self._paying_runs - len(self.runs), 0)
        return (self.cap_usd or ZERO) * waiting / self._paying_runs


class Budget:
    """One run's bookings. A call of unknown cost stays booked at its projection."""

    def __init__(
        self, cap_usd: Decimal | None, report_usd: Decimal, job: JobBudget, rates: Rates
    ) -> None:
        self._cap_usd, self.report_usd, self._job = cap_usd, report_usd, job
        self._dispatches = DispatchStream(rates, self._book)
        self._booked: dict[str, Decimal] = {}
        self._recent: deque[Decimal] = deque(maxlen=RECENT_TURNS)
        job.runs.append(self)

    @property
    def spent_usd(self) -> Decimal:
        return sum(self._booked.values(), ZERO)

    def reserve(self, started: DispatchStarted) -> BudgetReached | None:
        """Book a call at its projection, or give the figures that refuse it."""
        if started.stage == "report":
            self.release_report()
        if not (reached := self.refusal(started)):
            self.step(started)
        return reached

    def refusal(self, started: DispatchStarted) -> BudgetReached | None:
        """The figures that would refuse a call. Nothing is booked."""
        scopes: list[tuple[Literal["run", "job"], Decimal | None, list[Budget]]]
        scopes = [("run", self._cap_usd, [self]), ("job", self._job.cap_usd, self._job.runs)]
        for scope, cap_usd, runs in scopes:
            if cap_usd is None:
                continue
            figures = BudgetReached(
                scope=scope,
                stage=started.stage or "play",
                cap_usd=cap_usd,
                spent_usd=sum((run.spent_usd for run in runs), ZERO),
                next_usd=started.projected_usd or ZERO,
                dearest_usd=max(self._recent, default=ZERO),
                report_usd=sum((run.report_usd for run in runs), ZERO),
                waiting_usd=self._job.waiting_usd if scope == "job" else ZERO,
            )
            if not fits(figures):
                return figures
        return None

    def release_report(self) -> None:
        """Stop keeping money back for this run's report."""
        self.report_usd = ZERO

    def step(self, event: Event) -> None:
        self._dispatches.step(event)

    def _book(self, item: Item) -> None:
        if isinstance(item, DispatchStarted):
            self._booked.setdefault(item.dispatch_id, item.projected_usd or ZERO)
        elif isinstance(item, PricedDispatch):
            usd = self._booked[item.started.dispatch_id] = booked_usd(item)
            self._recent.append(usd)


def least_cap_usd(turn_usd: Decimal, report_usd: Decimal) -> Decimal:
    """The lowest cap under which a run's first turn fits."""
    return (turn_usd + REPORT_MARGIN * report_usd) / (1 - SLACK)


def fits(figures: BudgetReached) -> bool:
    if figures.stage == "report":
        needed = figures.next_usd + figures.report_usd
    else:
        turn = max(figures.next_usd, TURN_MARGIN * figures.dearest_usd)
        needed = turn + REPORT_MARGIN * figures.report_usd + SLACK * figures.cap_usd
        needed += figures.waiting_usd
    return figures.spent_usd + needed <= figures.cap_usd
