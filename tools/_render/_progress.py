"""A run's moments, printed as they happen."""

from datetime import datetime
from typing import Self

from runtally.journal._reader import Entry
from runtally.journal.events import ActionStarted
from runtally.projections._prices import Rates
from runtally.projections._timeline import Moment, TimelineFold
from runtally.tools._render._terminal import console, show, text
from runtally.tools._render._timeline import timeline_view


class Progress:
    def __init__(self, rates: Rates, *, named: bool) -> None:
        self._rates, self._named = rates, named
        self._folds: dict[str, TimelineFold] = {}
        self._start: datetime | None = None

    def __call__(self, run_id: str, entry: Entry) -> None:
        if run_id not in self._folds:
            self._folds[run_id] = TimelineFold(f"runs/{run_id}", self._rates)
        self._show([moment for moment in self._folds[run_id].step(entry) if moment.tone != "quiet"])

    def _show(self, moments: list[Moment]) -> None:
        if moments:
            self._start = self._start or moments[0].at
            show(timeline_view(moments, self._start, named=self._named), stderr=True)


class StepCounter:
    """One line that rewrites itself, where the whole timeline is about to be shown anyway."""

    def __enter__(self) -> Self:
        self._status = console(stderr=True).status("starting the browser")
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def __call__(self, run_id: str, entry: Entry) -> None:
        if isinstance(entry, ActionStarted):
            self._status.update(text(f"step {entry.step}: {entry.why or ''}"))
