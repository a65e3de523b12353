"""Journalling that happens after a request has left, and so must never break the caller."""

import logging
import threading
from collections import deque
from collections.abc import Callable

_log = logging.getLogger("runtally.capture")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.busy = False
        self.waiting: deque[Callable[[], object]] = deque()


_thread = _Thread()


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
