"""Which process writes a run, and whether that process is still there."""

import os
import socket
from typing import TYPE_CHECKING

from runtally.journal.events import Runner

if TYPE_CHECKING:
    from psutil import Process

# The kernel's idea of when it booted moves a little when the clock is set.
_START_TOLERANCE_MS = 2000


def started_ms(process: "Process") -> int:
    """With its id, this tells a process from a later one that has the same id."""
    return round(process.create_time() * 1000)


def this_runner() -> Runner:
    import psutil

    return Runner(
        machine=socket.gethostname(), pid=os.getpid(), started_ms=started_ms(psutil.Process())
    )


def is_alive(runner: Runner | None) -> bool | None:
    """None when this machine cannot tell."""
    if runner is None or runner.machine != socket.gethostname():
        return None
    import psutil  # Reading commands need it only for a run that has not ended.

    try:
        process = psutil.Process(runner.pid)
        same = abs(started_ms(process) - runner.started_ms) <= _START_TOLERANCE_MS
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None
