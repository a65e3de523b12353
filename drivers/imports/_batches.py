"""An import's appends, gathered so that thousands share one sync."""

from collections import defaultdict
from contextlib import ExitStack

from runtally.drivers.imports._index import Index
from runtally.journal import Journal, Writer
from runtally.journal.events import Event, LossRecorded, RunEnded

BATCH_EVENTS = 2000


class Batches:
    """Writes `opening` to the import's own stream only once there is something to follow it."""

    def __init__(
        self, journal: Journal, index: Index, stream: str, opening: list[Event], stack: ExitStack
    ) -> None:
        self._journal, self._index, self._stream, self._stack = journal, index, stream, stack
        self._opening = opening
        self._waiting: dict[str, list[Event]] = defaultdict(list)
        self._writers: dict[str, Writer] = {}

    def add(self, stream: str, *events: Event) -> None:
        self._open()
        for event in events:
            self._waiting[stream].append(event)
            self._index.step(stream, event)

    def flush_if_full(self) -> None:
        if sum(map(len, self._waiting.values())) >= BATCH_EVENTS:
            # Counted as a loss until the end, so that a killed import does not look complete.
            self._set_losses(1, "the import has not reached the end of its source")
            self._flush()

    def finish(self) -> None:
        if self._opening and self._stream not in self._index.open:
            return
        rejected = self._index.rejected[self._stream]
        self._set_losses(0, f"unreadable lines in the source: {len(rejected):,}")
        self.add(self._stream, RunEnded(reason="finished"))
        self._flush()

    def _open(self) -> None:
        if self._opening:
            opening, self._opening = self._opening, []
            self.add(self._stream, *opening)

    def _set_losses(self, more: int, detail: str) -> None:
        index, stream = self._index, self._stream
        if change := len(index.rejected[stream]) + more - index.lost[stream]:
            loss = LossRecorded(lines=change, detail=detail)
            self._open()
            # A loss goes before the rows, since a crash may keep only the start of a batch.
            waiting = self._waiting[stream]
            waiting.insert(_after_opening(waiting) if change > 0 else len(waiting), loss)
            index.step(stream, loss)

    def _flush(self) -> None:
        # The import's own stream is last: it says that the corrections in the others were made.
        for stream in sorted(self._waiting, key=self._stream.__eq__):
            if stream not in self._writers:
                self._writers[stream] = self._stack.enter_context(self._journal.writer(stream))
            self._writers[stream].extend(self._waiting.pop(stream))


def _after_opening(events: list[Event]) -> int:
    opening = ("run.started", "source.opened")
    return next((n for n, event in enumerate(events) if event.type not in opening), len(events))
