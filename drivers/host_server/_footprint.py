"""How much memory and disk an admission's plays take at this moment."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from runtally.drivers.host_api import evidence_of
from runtally.journal import Head, Journal, scan_file
from runtally.journal.events import ResourceAcquired


def memory_bytes(parent: psutil.Process) -> int:
    """Of a process and its descendants. What they share is mostly the same, so it counts once."""
    own = shared = 0
    with suppress(psutil.Error):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_info()
                its_shared = getattr(memory, "shared", 0)  # Only Linux tells.
                own, shared = own + memory.rss - its_shared, max(shared, its_shared)
    return own + shared


class DiskUse:
    """Follows runs as they grow: their streams, their evidence, and their browsers' folders."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._heads: dict[str, Head] = {}
        self._evidence: dict[str, int] = {}
        self._folders: set[str] = set()

    def bytes_of(self, streams: Iterable[str]) -> int:
        journal = self._journal
        for stream in streams:
            head = self._heads.setdefault(stream, Head())
            for entry in scan_file(journal.path(stream), stream, head):
                if name := evidence_of(entry):
                    self._evidence[name] = _size(journal.evidence_path(name))
                elif isinstance(entry, ResourceAcquired) and entry.path:
                    self._folders.add(entry.path)
        walks = (found for folder in self._folders for found in os.walk(folder))
        scratch = sum(_size(Path(folder, name)) for folder, _, names in walks for name in names)
        return scratch + sum(self._evidence.values()) + sum(h.offset for h in self._heads.values())


def _size(path: Path) -> int:
    try:
        return path.lstat().st_blocks * 512  # A sparse file is longer than the room that it takes.
    except OSError:
        return 0
