"""A lock between the processes that share a journal. The system frees it when its holder dies."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager

from runtally.journal import Journal, Refused, RuntallyError, WriteFailed
from runtally.journal._durable import make_folders


@contextmanager
def locked(journal: Journal, name: str, wait_s: float, busy: RuntallyError) -> Iterator[None]:
    """`name` is the lock's file in the journal. `busy` is raised if the wait is not enough."""
    path, disk = journal.root / name, journal._disk
    try:
        make_folders(disk, journal.root, path.parent)
        file = disk.open(path)
    except OSError as error:
        raise Refused(
            f"Cannot write {path}: {error.strerror}. No money moved; mend that and try again.",
            code=WriteFailed.code,
        ) from error
    try:
        deadline = time.monotonic() + wait_s
        while not _take(file):
            if time.monotonic() >= deadline:
                raise busy
            time.sleep(0.02)
        yield
    finally:
        disk.close(file)


def _take(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
