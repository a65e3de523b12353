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
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from runtally.drivers.reading._sources import Source
from runtally.drivers.system import extra
from runtally.journal import BadInput, RuntallyError

T = TypeVar("T")

# Below this, starting processes costs more than it saves.
MIN_POOL_BYTES = 8 << 20
_BATCHES_PER_CORE = 8
_CLUSTER_BATCHES = 512
_CONNECT_S = 10


def each_stream(
    work: Callable[[Source], T], streams: Sequence[Source], scheduler: str | None = None
) -> list[T]:
    # On every path, so that work which cannot travel fails on the smallest journal too.
    pickle.dumps(work)
    if scheduler:
        return _on_cluster(work, streams, scheduler)
    cores = min(usable_cores(), len(streams))
    if cores < 2 or not _worth_a_pool(streams):
        return _in_turn(work, streams)
    return _on_cores(work, streams, cores)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _on_cores(work: Callable[[Source], T], streams: Sequence[Source], cores: int) -> list[T]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context
    from tempfile import TemporaryDirectory

    # A fork starts at once, but is safe only on Linux and with no other thread.
    forks = sys.platform == "linux" and threading.active_count() == 1
    context = get_context("fork" if forks else "spawn")
    batches = _batches(streams, cores * _BATCHES_PER_CORE)
    try:
        with (
            TemporaryDirectory(prefix="runtally-results-") as folder,
            ProcessPoolExecutor(cores, context, partial(_start_worker, folder)) as pool,
        ):
            files = pool.map(partial(_into_file, work, Path(folder)), batches, count())
            return [done for file in files for done in pickle.loads(file.read_bytes())]
    except BrokenExecutor as error:
        message = "A process that was reading was killed, perhaps for lack of memory. Try again."
        raise RuntallyError(message, code="worker_failed") from error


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


def _into_file(
    work: Callable[[Source], T], folder: Path, streams: Sequence[Source], number: int
) -> Path:
    # A pool waits for ever for the rest of a long answer from a worker that died while sending it.
    file = folder / str(number)
    file.write_bytes(pickle.dumps(_in_turn(work, streams)))
    return file


def _on_cluster(work: Callable[[Source], T], streams: Sequence[Source], address: str) -> list[T]:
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
            batches = _batches(streams, _CLUSTER_BATCHES)
            futures = client.map(partial(_in_turn, work), batches, key="runtally", pure=False)
            return [done for batch in client.gather(futures) for done in batch]
        except (TimeoutError, distributed.KilledWorker) as error:
            message = f"The cluster at {address} has no worker that can do the work ({error})."
            raise RuntallyError(message, code="cluster_failed") from error
        except (CancelledError, OSError) as error:
            message = f"The cluster at {address} stopped answering ({error}). Try again."
            raise RuntallyError(message, code="cluster_failed") from error


def _in_turn(work: Callable[[Source], T], streams: Sequence[Source]) -> list[T]:
    return [work(source) for source in streams]


def _batches(streams: Sequence[Source], most: int) -> list[Sequence[Source]]:
    size = max(-(-len(streams) // most), 1)
    return [streams[start : start + size] for start in range(0, len(streams), size)]


def _worth_a_pool(streams: Sequence[Source]) -> bool:
    total = 0
    for source in streams:
        try:
            total += source.path.stat().st_size
        except OSError:
            continue  # The work itself will say what is wrong.
        if total >= MIN_POOL_BYTES:
            return True
    return False
