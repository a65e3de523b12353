"""A run's moments, printed as they happen."""

from datetime import datetime
from typing import Self

from msgspec.structs import replace

from runtally.journal._reader import Entry
from runtally.journal.events import ActionStarted, Event, RunEnded
from runtally.projections._prices import Rates
from runtally.projections._replay._timeline import Filter, Moment, TimelineFold
from runtally.tools._render._terminal import console, show, text
from runtally.tools._render._timeline import timeline_view


class Progress:
    def __init__(
        self, rates: Rates, wanted: Filter | None = None, *, named: bool, stderr: bool = True
    ) -> None:
        self._rates, self._wanted = rates, wanted or Filter()
        self._named, self._stderr = named, stderr
        self._folds: dict[str, TimelineFold] = {}
        self._start: datetime | None = None

    def __call__(self, run_id: str, event: Event) -> None:
        # `play` ends with the reason as its error. Only in a job can each run have its own.
        if isinstance(event, RunEnded) and (
            event.reason == "refused" or (event.reason == "error" and not self._named)
        ):
            event = replace(event, detail=None)
        self.step(f"runs/{run_id}", event)

    @property
    def streams(self) -> list[str]:
        return list(self._folds)

    def step(self, stream: str, entry: Entry) -> None:
        if stream not in self._folds:
            self._folds[stream] = TimelineFold(stream, self._rates)
        self._show(self._folds[stream].step(entry))

    def finish(self) -> None:
        """Show what will now never end."""
        self._show([moment for fold in self._folds.values() for moment in fold.unfinished()])
        show("", stderr=self._stderr)

    def _show(self, moments: list[Moment]) -> None:
        self._start = self._start or next((moment.at for moment in moments), None)
        if kept := list(filter(self._wanted.keeps, moments)):
            show(timeline_view(kept, self._start, named=self._named), stderr=self._stderr)


class StepCounter:
    """One line that rewrites itself, where the whole timeline is about to be shown anyway."""

    def __enter__(self) -> Self:
        self._status = console(stderr=True).status("starting the browser")
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def __call__(self, run_id: str, event: Event) -> None:
        if isinstance(event, ActionStarted):
            self._status.update(text(f"step {event.step}: {event.why or ''}"))
