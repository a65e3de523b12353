"""An import's appends, gathered so that thousands share one sync."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

from runtally.drivers.imports._known import Known
from runtally.drivers.reading import Index
from runtally.journal.events import Event, LossRecorded, RunEnded

BATCH_EVENTS = 2000
Write = Callable[[str, Sequence[Event]], object]


def writing_to(index: Index, stack: ExitStack) -> Write:
    writer = cache(lambda stream: stack.enter_context(index.writer(stream)))
    return lambda stream, events: index.add(stream, writer(stream), writer(stream).extend(events))


class Batches:
    """Writes `opening` to the import's own stream only once there is something to follow it."""

    def __init__(self, write: Write, known: Known, stream: str, opening: list[Event]) -> None:
        self._write, self._known, self._stream = write, known, stream
        self._opening, self._state, self._count = opening, known.state_of(stream), 0
        self._waiting: dict[str, list[Event]] = defaultdict(list)

    def add(self, stream: str, *events: Event) -> None:
        self._open()
        for event in events:
            self._waiting[stream].append(event)
            self._known.expect(stream, event)
        self._count += len(events)

    def flush_if_full(self) -> None:
        if self._count >= BATCH_EVENTS:
            # Counted as a loss until the end, so that a killed import does not look complete.
            self._set_losses(1, "the import has not reached the end of its source")
            self._flush()

    def finish(self) -> None:
        if self._opening and not self._state.open:
            return
        rejected = self._state.rejected
        self._set_losses(0, f"unreadable lines in the source: {len(rejected):,}")
        self.add(self._stream, RunEnded(reason="finished"))
        self._flush()

    def _open(self) -> None:
        if self._opening:
            opening, self._opening = self._opening, []
            self.add(self._stream, *opening)

    def _set_losses(self, more: int, detail: str) -> None:
        state, stream = self._state, self._stream
        if change := len(state.rejected) + more - state.lost:
            loss = LossRecorded(lines=change, detail=detail)
            self._open()
            # A loss goes before the rows, since a crash may keep only the start of a batch.
            waiting = self._waiting[stream]
            waiting.insert(_after_opening(waiting) if change > 0 else len(waiting), loss)
            self._known.expect(stream, loss)

    def _flush(self) -> None:
        # The import's own stream is last: it says that the corrections in the others were made.
        for stream in sorted(self._waiting, key=self._stream.__eq__):
            self._write(stream, self._waiting.pop(stream))
        self._known.written()
        self._count = 0


def _after_opening(events: list[Event]) -> int:
    opening = ("run.started", "source.opened")
    return next((n for n, event in enumerate(events) if event.type not in opening), len(events))
