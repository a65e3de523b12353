"""The streams of a run that may last for months. Each is a part, and a dispatch stays in one."""

import logging
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from weakref import WeakSet

from msgspec.structs import replace

from runtally.drivers.system import new_run_id
from runtally.journal import (
    RUNS,
    BadInput,
    Conflict,
    DamagedJournal,
    Journal,
    RuntallyError,
    WriteFailed,
    Writer,
)
from runtally.journal.events import (
    DispatchEnded,
    DispatchMetered,
    DispatchStarted,
    Event,
    NoteAdded,
    RunEnded,
    RunStarted,
)
from runtally.projections.runs import part_name, split_part

GATEWAY_VARIABLE = "RUNTALLY_GATEWAY_URL"  # set for a program under `runtally record`
MAX_PART_BYTES = 64 << 20
_CONTINUED = RunEnded(reason="finished", detail="the run goes on in its next part")
_log = logging.getLogger("runtally.capture")


@dataclass(slots=True)
class Queued:
    """An event in line for the disk."""

    event: Event
    written: bool = False
    failure: RuntallyError | None = None


@dataclass(eq=False)
class _Part:
    """`open` holds this process's dispatches that started here and have not ended."""

    stream: str
    writer: Writer
    day: date
    open: dict[str, DispatchStarted] = field(default_factory=dict)


class RunLog:
    """Starts a new part each UTC day, at `max_bytes`, and when a stream cannot be added to.

    Threads and forked children may share it. Whatever queues during one sync shares the next.
    """

    def __init__(
        self,
        journal: Journal,
        started: RunStarted,
        *,
        max_bytes: int = MAX_PART_BYTES,
        today: Callable[[], date] = lambda: datetime.now(UTC).date(),
    ) -> None:
        self.id = new_run_id()
        self._journal, self._started = journal, started
        self._max_bytes, self._today = max_bytes, today
        self._lock, self._queue = threading.Lock(), deque[Queued]()
        self._closed = False
        self._number = 0
        self._parts = [self._open_part(1)]  # The last takes new dispatches.
        _logs.add(self)
        if os.environ.get(GATEWAY_VARIABLE):
            _log.warning("`runtally record` is recording too, so a call may be journalled twice.")

    def append(self, event: Event) -> None:
        self.wait(self.submit(event))

    def submit(self, event: Event) -> Queued:
        """Take the event's place in line, without waiting. `wait` then sees it onto the disk."""
        self._queue.append(queued := Queued(event))
        return queued

    def wait(self, queued: Queued) -> None:
        with self._lock:
            if not (queued.written or queued.failure):
                self._flush()
        if not queued.written:  # With no failure, a KeyboardInterrupt, say, stopped its batch.
            raise queued.failure or WriteFailed("The write was interrupted.")

    def close(self, ended: RunEnded) -> None:
        with self._lock:
            self._flush()
            self._closed = True
            try:
                if (last := self._last_number()) > self._number:  # A forked child went on to it.
                    self._parts.append(self._open_part(last))
                self._write(self._parts[-1], [ended])
            finally:
                for part in self._parts[:-1]:
                    self._retire(part)
                self._parts[-1].writer.close()

    def _flush(self) -> None:
        batch = [self._queue.popleft() for _ in range(len(self._queue))]
        by_part: dict[_Part, list[Queued]] = defaultdict(list)
        for queued in batch:
            try:
                by_part[self._part_for(queued.event)].append(queued)
            except RuntallyError as error:
                queued.failure = error
        for part, share in by_part.items():
            self._commit(part, share)
        for part in self._parts[:-1]:
            if not part.open:
                self._retire(part)

    def _part_for(self, event: Event) -> _Part:
        if self._closed:
            raise WriteFailed(f"Run {self.id} has ended.")
        current = self._parts[-1]
        if isinstance(event, DispatchEnded | DispatchMetered):
            return next((p for p in self._parts if event.dispatch_id in p.open), current)
        if current.day != self._today() or current.writer.size >= self._max_bytes:
            self._parts.append(self._next_part())
        return self._parts[-1]

    def _commit(self, part: _Part, queued: list[Queued]) -> None:
        failure = None
        try:
            self._write(part, [one.event for one in queued])
        except RuntallyError as error:
            if isinstance(error, BadInput) and len(queued) > 1:  # It must fail only its own call.
                for one in queued:
                    self._commit(part, [one])
                return
            failure = error
        for one in queued:
            if isinstance(one.event, DispatchEnded):
                part.open.pop(one.event.dispatch_id, None)
            one.written, one.failure = failure is None, failure

    def _write(self, part: _Part, events: list[Event]) -> None:
        try:
            stored = part.writer.extend(events)
        except (DamagedJournal, WriteFailed) as error:
            # After a failed sync the events may be there already, so only later ones try again.
            if not part.writer.stopped or error.code == "outcome_unknown":
                raise
            self._recover(part)
            stored = part.writer.extend(events)
        part.open.update((e.dispatch_id, e) for e in stored if isinstance(e, DispatchStarted))

    def _recover(self, part: _Part) -> None:
        """Go on in the same stream if it still holds what we wrote, and else in a new one."""
        old = part.writer
        with suppress(BadInput, DamagedJournal):
            if self._journal.head(part.stream).seq >= old.seq:
                part.writer = self._journal.writer(part.stream)
                old.close()
                return
        new = self._next_part()
        text = (
            f"{part.stream} was moved, cut short or damaged while in use, so totals may lack its "
            f"calls. The run goes on in {new.stream}."
        )
        # The calls in flight start again here, so that their usage has a model and labels.
        again = [replace(e, called_at=e.called_at or e.at) for e in part.open.values()]
        new.writer.extend([NoteAdded(text=text, source="driver"), *again])
        part.stream, part.writer = new.stream, new.writer
        old.close()
        _log.warning("%s", text)

    def _next_part(self) -> _Part:
        """A later part than ours is a forked relative's, or was left empty by a full disk."""
        number = max(self._last_number(), self._number + 1)
        try:
            return self._open_part(number)
        except DamagedJournal:
            return self._open_part(number + 1)

    def _last_number(self) -> int:
        parts = (split_part(RUNS.id_of(stream)) for stream in self._journal.streams(RUNS))
        return max((number for run_id, number in parts if run_id == self.id), default=0)

    def _open_part(self, number: int) -> _Part:
        stream = RUNS.stream(part_name(self.id, number))
        writer = self._journal.writer(stream)
        with suppress(Conflict):
            writer.append(self._started, expected_seq=1)
        self._number = number
        return _Part(stream, writer, self._today())

    def _retire(self, part: _Part) -> None:
        self._parts.remove(part)
        with suppress(RuntallyError), part.writer:  # It may have been archived already.
            part.writer.append(_CONTINUED)

    def _leave_to_parent(self) -> None:
        self._lock, self._queue = threading.Lock(), deque()
        self._parts = self._parts[-1:]
        self._parts[0].open.clear()


_logs: WeakSet[RunLog] = WeakSet()


def _after_fork() -> None:
    for log in _logs:
        log._leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)
