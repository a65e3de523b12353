"""One request and its response, as the journal sees them. Every transport drives this.

Once a request has been sent, a failure to journal it must never break the caller.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial

from runtally.drivers.capture._responses import Decoder, ResponseReader
from runtally.journal.events import DispatchEnded, DispatchMetered, Outcome

Work = Callable[[], None]

# By name, since httpx and httpx2 each have their own.
_UNSENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}
_TIMEOUT = {"TimeoutException", "TimeoutError"}
_log = logging.getLogger("runtally.capture")


class Exchange:
    """Only `start` raises. It, `end` and the work that `feed` gives may wait for the disk."""

    def __init__(
        self,
        reader: ResponseReader,
        *,
        on_start: Callable[["Exchange"], object],
        on_metered: Callable[[DispatchMetered], object],
        on_end: Callable[[DispatchEnded], object],
    ) -> None:
        self._reader, self._pid = reader, os.getpid()
        self._on_start, self._on_metered, self._on_end = on_start, on_metered, on_end
        self._started = self._ended = False
        # A stream can be ended by another thread: a cancelled task's, or the one closing the run.
        self._lock = threading.RLock()

    @property
    def over(self) -> bool:
        """A forked child leaves its parent's dispatches alone."""
        return self._ended or os.getpid() != self._pid

    def start(self) -> None:
        exclusively(self._start)

    def open(self, status: int, headers: Mapping[str, str], decode: Decoder | None) -> None:
        self._reader.open(status, headers, decode)

    def feed(self, chunk: bytes) -> Work | None:
        """Take raw bytes of the body. Returns work to do before the caller gets them."""
        if self.over:
            return None
        metered = self._reader.feed(chunk)
        if self._reader.done:
            return self.end
        return partial(safely, partial(self._meter_now, metered)) if metered else None

    def end(self, failure: Outcome | None = None, error: str | None = None) -> None:
        """Only the first call has any effect."""
        if os.getpid() == self._pid:
            safely(partial(self._end, failure, error))

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            return self.end("cancelled")
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & _UNSENT:
            return self.end("unsent", type(error).__name__)
        return self.end("timeout" if kinds & _TIMEOUT else "cut", type(error).__name__)

    def _start(self) -> None:
        with self._lock:
            if not self.over:
                self._on_start(self)
                self._started = True

    def _meter_now(self, metered: DispatchMetered) -> None:
        with self._lock:
            if not self.over:
                self._on_metered(metered)

    def _end(self, failure: Outcome | None, error: str | None) -> None:
        with self._lock:
            was_over, self._ended = self._ended, True
            if self._started and not was_over:
                self._on_end(self._reader.end(failure, error))


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.busy = False
        self.waiting: deque[Callable[[], object]] = deque()


_thread = _ThreadState()


def exclusively(work: Callable[[], object]) -> None:
    """Do work that takes locks, and then whatever `safely` put off meanwhile."""
    was_busy, _thread.busy = _thread.busy, True
    try:
        work()
    finally:
        _thread.busy = was_busy
        while _thread.waiting and not was_busy:
            safely(_thread.waiting.popleft())


def safely(work: Callable[[], object]) -> None:
    """Do the work, and log a failure instead of raising it."""
    if _thread.busy:
        # The garbage collector is closing an abandoned stream, on a thread that holds our locks.
        _thread.waiting.append(work)
        return
    try:
        exclusively(work)
    except Exception as error:
        _log.warning("runtally could not journal all of a call, so it may be unmeasured: %s", error)
