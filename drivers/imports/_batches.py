"""An import's appends, gathered so that thousands share one sync."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

from msgspec.structs import replace

from runtally.drivers.imports._known import Known
from runtally.drivers.reading import Index
from runtally.journal import RUNS
from runtally.journal.events import (
    DispatchCorrected,
    Event,
    LossRecorded,
    RowMerged,
    RunEnded,
    RunStarted,
    SourceOpened,
    SourceRead,
)

BATCH_EVENTS = 2000
Write = Callable[[str, Sequence[Event]], object]


def writing_to(index: Index, stack: ExitStack) -> Write:
    writer = cache(lambda stream: stack.enter_context(index.writer(stream)))
    return lambda stream, events: index.add(stream, writer(stream), writer(stream).extend(events))


class Batches:
    """`stream` is the run of the current file. It is opened only once it gains something."""

    def __init__(self, write: Write, known: Known, started: RunStarted, stream: str) -> None:
        self._write, self._known, self._started, self.stream = write, known, started, stream
        self._source: SourceOpened | None = None
        self._visited, self._begun, self._count = {stream}, set[str](), 0
        self._waiting: dict[str, list[Event]] = defaultdict(list)

    def begin(self, stream: str, source: SourceOpened | None) -> None:
        self.stream, self._source = stream, source
        self._visited.add(stream)

    def add(self, stream: str, *events: Event) -> None:
        if self.stream not in self._begun:
            self._begun.add(self.stream)
            self._append(self.stream, self._started)
        if source := self._source:
            self._source = None
            self._append(self.stream, source)
        self._append(stream, *events)

    def correct(self, stream: str, event: DispatchCorrected) -> None:
        by_import = None if stream == self.stream else RUNS.id_of(self.stream)
        self.add(stream, replace(event, by_import=by_import))

    def merged(self, row: str, into: str) -> None:
        self.add(self.stream, RowMerged(row=row, into=None if into == self.stream else into))

    def stamp(self, stamp: str) -> None:
        self._source = None  # If it is still here, the file added nothing.
        self.add(self.stream, SourceRead(stamp=stamp))

    def flush_if_full(self) -> None:
        if self._count >= BATCH_EVENTS:
            # Counted as a loss until the end, so that a killed import does not look complete.
            for stream in self._begun:
                self._set_losses(stream, 1, "the import has not reached the end of its source")
            self._flush()

    def finish(self) -> None:
        for stream in sorted(self._visited):
            state = self._known.imports.get(stream)
            if state and state.open:
                self._set_losses(
                    stream, 0, f"unreadable lines in the source: {len(state.rejected):,}"
                )
                self._append(stream, RunEnded(reason="finished"))
        self._flush()

    def _append(self, stream: str, *events: Event) -> None:
        for event in events:
            self._waiting[stream].append(event)
            self._known.expect(stream, event)
        self._count += len(events)

    def _set_losses(self, stream: str, more: int, detail: str) -> None:
        state = self._known.state_of(stream)
        if change := len(state.rejected) + more - state.lost:
            loss = LossRecorded(lines=change, detail=detail)
            # A loss goes before the rows, since a crash may keep only the start of a batch.
            waiting = self._waiting[stream]
            waiting.insert(_after_opening(waiting) if change > 0 else len(waiting), loss)
            self._known.expect(stream, loss)

    def _flush(self) -> None:
        # The import's own streams are last: they say that the corrections in the others were made.
        for stream in sorted(self._waiting, key=self._begun.__contains__):
            self._write(stream, self._waiting.pop(stream))
        self._known.written()
        self._count = 0


def _after_opening(events: list[Event]) -> int:
    opening = ("run.started", "source.opened")
    return next((n for n, event in enumerate(events) if event.type not in opening), len(events))
