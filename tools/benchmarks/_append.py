"""Durable appends, in events a second. Every side returns only once its event is synced."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import count
from multiprocessing import Manager
from pathlib import Path
from threading import Barrier
from time import monotonic

import msgspec

from runtally.journal import GENESIS, RUNS, Disk, Journal, Scrubber, draft, seal
from runtally.tools.benchmarks._event_store import EventLog, open_store
from runtally.tools.benchmarks._journals import dispatch_events
from runtally.tools.benchmarks._rounds import Bench, seconds, tell, tell_ratio

TASKS, PROCESSES = 64, 4
EVENT = next(dispatch_events(0))
LINE, _ = seal(draft(EVENT, Scrubber()), 100, datetime.now(UTC), GENESIS)

# Opens a store in a folder, and gives the function that adds one event to it.
OpenStore = Callable[[Path], AbstractContextManager[Callable[[], object]]]


def append(bench: Bench) -> None:
    numbers, burst = count(), bench.size(400)

    def side(measure: Callable[[Path], float]) -> Callable[[], float]:
        def in_new_folder() -> float:
            (folder := bench.folder / str(next(numbers))).mkdir()
            return measure(folder)

        return in_new_folder

    sides = {
        "bare write + fdatasync": partial(_alone, _bare, burst),
        "runtally, one writer": partial(_alone, _ours, burst),
        "runtally, 64 tasks": partial(_tasks, bench.size(100)),
        "runtally, 4 processes": partial(_together, _ours, burst // 2 + 1),
        "eventsourcing": partial(_alone, _event_store, burst // 2 + 1),
        "SQLite, 4 processes": partial(_together, _sqlite, burst // 2 + 1),
        "SQLite, recycled WAL": partial(_alone, partial(_sqlite, recycled=True), burst),
    }
    rates = bench.in_turns({name: side(measure) for name, measure in sides.items()}, pause_s=1)
    for name, figures in rates.items():
        tell(name, figures, "/s")
    for ours, theirs in (
        ("runtally, one writer", "bare write + fdatasync"),
        ("runtally, 64 tasks", "bare write + fdatasync"),
        ("runtally, 64 tasks", "eventsourcing"),
        ("runtally, 4 processes", "SQLite, 4 processes"),
        ("runtally, one writer", "SQLite, recycled WAL"),
    ):
        tell_ratio(f"{ours} / {theirs}", rates[ours], rates[theirs])


def _alone(store: OpenStore, events: int, folder: Path) -> float:
    with store(folder) as add:
        add()
        return events / seconds(lambda: [add() for _ in range(events)])


def _together(store: OpenStore, each: int, folder: Path) -> float:
    with store(folder):
        pass  # Made once, before the race.
    with Manager() as manager, ProcessPoolExecutor(PROCESSES) as pool:
        gate = manager.Barrier(PROCESSES, timeout=120)
        racing = [pool.submit(_work, store, each, folder, gate) for _ in range(PROCESSES)]
        moments = [moment for worker in racing for moment in worker.result()]
    return PROCESSES * each / (max(moments) - min(moments))


def _work(store: OpenStore, events: int, folder: Path, gate: Barrier) -> tuple[float, float]:
    """When it began and ended. A parent that had to wait for a core would start its clock late."""
    with store(folder) as add:
        add()
        gate.wait()
        began = monotonic()
        for _ in range(events):
            add()
        ended = monotonic()
        gate.wait()  # Closing may checkpoint, which is no part of the race.
    return began, ended


def _tasks(each: int, folder: Path) -> float:
    async def main() -> float:
        clock = asyncio.get_running_loop().time
        async with Journal(folder).async_writer(RUNS.stream("a")) as writer:

            async def task() -> None:
                for _ in range(each):
                    await writer.append(EVENT)

            began = clock()
            await asyncio.gather(*(task() for _ in range(TASKS)))
            return TASKS * each / (clock() - began)

    return asyncio.run(main())


@contextmanager
def _ours(folder: Path) -> Iterator[Callable[[], object]]:
    with Journal(folder).writer(RUNS.stream("a")) as writer:
        yield partial(writer.append, EVENT)


@contextmanager
def _bare(folder: Path) -> Iterator[Callable[[], object]]:
    disk = Disk()
    file = disk.open(folder / "bare")

    def add() -> None:
        os.write(file, LINE)
        disk.sync(file)

    yield add
    disk.close(file)


@contextmanager
def _sqlite(folder: Path, *, recycled: bool = False) -> Iterator[Callable[[], object]]:
    with closing(
        sqlite3.connect(folder / "events.db", timeout=60, isolation_level=None)
    ) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=FULL")
        database.execute("CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, line BLOB)")
        if recycled:  # Later commits overwrite the log, so a sync has no new size to record.
            database.execute("INSERT INTO events (line) VALUES (zeroblob(4000000))")
            database.execute("PRAGMA wal_checkpoint(RESTART)")
        yield partial(database.execute, "INSERT INTO events (line) VALUES (?)", (LINE,))


@contextmanager
def _event_store(folder: Path) -> Iterator[Callable[[], object]]:
    store, ledger, fields = open_store(folder / "events.db"), EventLog(), msgspec.to_builtins(EVENT)

    def add() -> None:
        ledger.record(fields)
        store.save(ledger)

    yield add
    store.close()
