"""Running one function over many streams: here, on every core, or on a Dask cluster.

The function and its results travel by pickle, and the results come back in the streams' order, so
the answer does not depend on where the work was done.
"""

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from typing import Any, Protocol, TypeVar

from runtally.drivers.system import extra
from runtally.journal import BadInput, RuntallyError


class Sized(Protocol):
    def size(self) -> int:
        """How many bytes there are to read."""


T = TypeVar("T")
Job = TypeVar("Job", bound=Sized)

# Below this, starting processes costs more than it saves.
MIN_POOL_BYTES = 8 << 20
_BATCHES_PER_CORE = 8
_CLUSTER_BATCHES = 512
_CONNECT_S = 10


def each_stream(
    work: Callable[[Job], T], jobs: Sequence[Job], scheduler: str | None = None
) -> list[T]:
    # On every path, so that work which cannot travel fails on the smallest journal too.
    pickle.dumps(work)
    if scheduler:
        return _on_cluster(work, jobs, scheduler)
    cores = min(usable_cores(), len(jobs))
    if cores < 2 or not _worth_a_pool(jobs):
        return _in_turn(work, jobs)
    return _on_cores(work, jobs, cores)


def each_in_spans(
    work: Callable[[bool, Job], T], jobs: Sequence[Job], scheduler: str | None = None
) -> list[T]:
    """As `each_stream`, for work that can use every core by itself if it is told to.

    It is told so for a stream that is so long that the other cores would wait for it.
    """
    sizes = [] if scheduler else [job.size() for job in jobs]
    fair = max(sum(sizes) / usable_cores() / 2, MIN_POOL_BYTES)
    long = {place for place, size in enumerate(sizes) if size > fair}
    others = [job for place, job in enumerate(jobs) if place not in long]
    done = iter(each_stream(partial(work, False), others, scheduler))
    return [work(True, job) if place in long else next(done) for place, job in enumerate(jobs)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """A fork starts at once, but is safe only on Linux and with no other thread."""
    return sys.platform == "linux" and threading.active_count() == 1


def worker_killed() -> RuntallyError:
    message = "A process that was reading was killed, perhaps for lack of memory. Try again."
    return RuntallyError(message, code="worker_failed")


def _on_cores(work: Callable[[Job], T], jobs: Sequence[Job], cores: int) -> list[T]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context
    from tempfile import TemporaryDirectory

    context = get_context("fork" if can_fork() else "spawn")
    batches = _batches(jobs, cores * _BATCHES_PER_CORE)
    try:
        with (
            TemporaryDirectory(prefix="runtally-results-") as folder,
            ProcessPoolExecutor(cores, context, partial(_start_worker, folder)) as pool,
        ):
            files = pool.map(partial(_into_file, work, Path(folder)), batches, count())
            return [done for file in files for done in pickle.loads(file.read_bytes())]
    except BrokenExecutor as error:
        raise worker_killed() from error


def _start_worker(results: str) -> None:
    """Ctrl-C ends a worker without a traceback, and so does its parent's death."""
    from multiprocessing import parent_process
    from shutil import rmtree

    def die_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            rmtree(results, ignore_errors=True)
            os._exit(1)

    gc.disable()  # Folds make no cycles, and looking for them slows the catalogue's loading.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=die_with_parent, daemon=True).start()


def _into_file(work: Callable[[Job], T], folder: Path, jobs: Sequence[Job], number: int) -> Path:
    # A pool waits for ever for the rest of a long answer from a worker that died while sending it.
    file = folder / str(number)
    file.write_bytes(pickle.dumps(_in_turn(work, jobs)))
    return file


def _on_cluster(work: Callable[[Job], T], jobs: Sequence[Job], address: str) -> list[T]:
    from concurrent.futures import CancelledError

    distributed: Any = extra("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
            # Not pure: the same files may have changed since the cluster last read them.
            batches = _batches(jobs, _CLUSTER_BATCHES)
            futures = client.map(partial(_in_turn, work), batches, key="runtally", pure=False)
            return [done for batch in client.gather(futures) for done in batch]
        except (TimeoutError, distributed.KilledWorker) as error:
            message = f"The cluster at {address} has no worker that can do the work ({error})."
            raise RuntallyError(message, code="cluster_failed") from error
        except (CancelledError, OSError) as error:
            message = f"The cluster at {address} stopped answering ({error}). Try again."
            raise RuntallyError(message, code="cluster_failed") from error


def _in_turn(work: Callable[[Job], T], jobs: Sequence[Job]) -> list[T]:
    return [work(job) for job in jobs]


def _batches(jobs: Sequence[Job], most: int) -> list[Sequence[Job]]:
    size = max(-(-len(jobs) // most), 1)
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def _worth_a_pool(jobs: Sequence[Sized]) -> bool:
    return any(total >= MIN_POOL_BYTES for total in accumulate(job.size() for job in jobs))
