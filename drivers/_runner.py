"""Which process writes a run, and whether that process is still there."""

import os
import socket

from runtally.journal.events import Runner

# The kernel's idea of when it booted moves a little when the clock is set.
_START_TOLERANCE_MS = 2000


def this_runner() -> Runner:
    import psutil

    started_ms = round(psutil.Process().create_time() * 1000)
    return Runner(machine=socket.gethostname(), pid=os.getpid(), started_ms=started_ms)


def is_alive(runner: Runner | None) -> bool | None:
    """None when this machine cannot tell."""
    if runner is None or runner.machine != socket.gethostname():
        return None
    import psutil  # Reading commands need it only for a run that has not ended.

    try:
        process = psutil.Process(runner.pid)
        same = abs(process.create_time() * 1000 - runner.started_ms) <= _START_TOLERANCE_MS
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None
