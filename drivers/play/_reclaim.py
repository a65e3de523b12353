"""Releasing what killed runs left behind, by their receipts."""

import socket
from collections.abc import Iterable

from msgspec import Struct

from runtally.drivers._sources import sources
from runtally.drivers._survey import as_of_now
from runtally.drivers.web._receipts import release
from runtally.journal import Journal
from runtally.journal._reader import Entry
from runtally.journal.events import ResourceAcquired, ResourceReleased
from runtally.projections._runs import run_status


class Reclaimed(Struct, frozen=True):
    run_id: str
    kind: str
    path: str | None
    pid: int | None


def reclaim(journal: Journal) -> list[Reclaimed]:
    """Live runs, and runs of other machines, are left alone."""
    reclaimed = []
    for source in sources(journal, "runs"):
        held = [
            receipt for receipt in _held(source.scan()) if receipt.machine == socket.gethostname()
        ]
        if not held or (run := as_of_now(run_status(source.stream, source.scan()))).state in (
            "running",
            "open",
        ):
            continue
        # Processes first: a browser would write to its profile again.
        for receipt in sorted(held, key=lambda receipt: receipt.kind != "process"):
            release(receipt)
            reclaimed.append(Reclaimed(run.run_id, receipt.kind, receipt.path, receipt.pid))
        if run.complete:
            with journal.writer(source.stream) as writer:
                writer.extend(ResourceReleased(resource_id=receipt.resource_id) for receipt in held)
    return reclaimed


def _held(entries: Iterable[Entry]) -> list[ResourceAcquired]:
    held = {}
    for entry in entries:
        if isinstance(entry, ResourceAcquired):
            held[entry.resource_id] = entry
        elif isinstance(entry, ResourceReleased):
            held.pop(entry.resource_id, None)
    return list(held.values())
