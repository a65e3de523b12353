"""Releasing what killed runs left behind, by their receipts."""

import socket
from collections.abc import Container, Iterable

from msgspec import Struct

from runtally.drivers.reading import as_of_now, hosts_streams, sources
from runtally.drivers.receipts import is_gone, release
from runtally.journal import RUNS, Entry, Journal
from runtally.journal.events import ResourceAcquired, ResourceReleased
from runtally.projections.runs import run_status, unreleased


class Reclaimed(Struct, frozen=True):
    """`released` is False for what is not plainly runtally's own, or could not be removed."""

    run_id: str
    kind: str
    path: str | None
    pid: int | None
    released: bool


def reclaim(journal: Journal, only: Container[str] | None = None) -> list[Reclaimed]:
    """Live runs, and runs of other machines or of a host, are left alone. `only` names streams."""
    reclaimed, hosts = [], hosts_streams(journal)
    for source in sources(journal, RUNS):
        if only is not None and source.stream not in only:
            continue
        if source.stream in hosts or not (held := _held_here(source.scan())):
            continue
        run = as_of_now(run_status(source.stream, source.scan()))
        if run.may_go_on:
            continue
        for receipt in held:
            release(receipt)
            gone = is_gone(receipt)
            reclaimed.append(Reclaimed(run.run_id, receipt.kind, receipt.path, receipt.pid, gone))
            if gone and run.complete:
                with journal.writer(source.stream) as writer:
                    writer.append(ResourceReleased(resource_id=receipt.resource_id))
    return reclaimed


def _held_here(entries: Iterable[Entry]) -> list[ResourceAcquired]:
    """Processes come first: a live one would write to its folder again."""
    held = (receipt for receipt in unreleased(entries) if receipt.machine == socket.gethostname())
    return sorted(held, key=lambda receipt: receipt.kind != "process")
