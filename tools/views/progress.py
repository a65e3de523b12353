"""Showing work as it happens: a run's timeline, a step counter, a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import rich.progress
from msgspec.structs import replace

from runtally.journal import RUNS, Entry
from runtally.journal.events import ActionStarted, Event, RequirementsChecked, RunEnded
from runtally.projections.costs import Rates
from runtally.projections.play import requirements
from runtally.projections.replay import LiveTimeline, TimelineEntry, TimelineFilter
from runtally.tools.output import warn
from runtally.tools.views.post_mortem import timeline_view
from runtally.tools.views.terminal import console, show, text


class Progress:
    def __init__(
        self,
        rates: Rates,
        wanted: TimelineFilter | None = None,
        *,
        named: bool,
        stderr: bool = True,
    ) -> None:
        self._rates, self._wanted = rates, wanted or TimelineFilter()
        self._named, self._stderr = named, stderr
        self._folds: dict[str, LiveTimeline] = {}
        self._start: datetime | None = None
        self._warned = False

    def __call__(self, run_id: str, event: Event) -> None:
        if isinstance(event, RequirementsChecked) and not self._warned:
            self._warned, checked = True, requirements(event)
            for lacking in checked.warnings if checked.ok else []:
                warn(f"warning: {lacking}")
        # `play` ends with the reason as its error. Only in a job can each run have its own.
        if isinstance(event, RunEnded) and (
            event.reason == "refused" or (event.reason == "error" and not self._named)
        ):
            event = replace(event, detail=None)
        self.step(RUNS.stream(run_id), event)

    @property
    def streams(self) -> list[str]:
        return list(self._folds)

    def step(self, stream: str, entry: Entry) -> None:
        if stream not in self._folds:
            self._folds[stream] = LiveTimeline(stream, self._rates)
        self._show(self._folds[stream].step(entry))

    def finish(self) -> None:
        """Show what will now never end."""
        self._show([moment for fold in self._folds.values() for moment in fold.unfinished()])
        show("", stderr=self._stderr)

    def _show(self, moments: list[TimelineEntry]) -> None:
        self._start = self._start or next((moment.at for moment in moments), None)
        if kept := list(filter(self._wanted.keeps, moments)):
            show(timeline_view(kept, self._start, named=self._named), stderr=self._stderr)


def progress_bar(
    *columns: str | rich.progress.ProgressColumn, auto_refresh: bool = True
) -> rich.progress.Progress:
    """On standard error, and only where that is a terminal."""
    out = console(stderr=True)
    return rich.progress.Progress(
        *columns,
        console=out,
        transient=True,
        auto_refresh=auto_refresh,
        disable=not out.is_terminal,
    )


@contextmanager
def step_counter() -> Iterator[Callable[[str, Event], None]]:
    """One line that rewrites itself, where the whole timeline is about to be shown anyway."""

    def on_event(_run_id: str, event: Event) -> None:
        if isinstance(event, ActionStarted):
            status.update(text(f"step {event.step}: {event.why or ''}"))

    with console(stderr=True).status("starting the browser") as status:
        yield on_event
