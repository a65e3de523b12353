"""Disks that fail, for a journal: `journal._disk = FullDisk(room=100)`."""

import errno
import io
import itertools
import os
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from runtally.journal import Disk

SECTOR = 64  # small, so that most lines lie across several


def failure(number):
    return OSError(number, os.strerror(number))


class FullDisk(Disk):
    """Real files, with room for only so many more bytes. The write that fills it is short."""

    def __init__(self, room):
        self.room = room

    def write(self, file, data):
        if self.room <= 0:
            raise failure(errno.ENOSPC)
        written = super().write(file, data[: self.room])
        self.room -= written
        return written


class Halted(BaseException):
    """The process is dead, so nothing that it goes on to do has any effect."""


@dataclass(eq=False)
class _Folder:
    entries: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)


@dataclass(eq=False)
class _File:
    inode: int
    cached: bytearray = field(default_factory=bytearray)
    stored: bytearray = field(default_factory=bytearray)
    dirty: set = field(default_factory=set)
    failures: int = 0

    def resize_stored(self, size):
        self.stored = self.stored[:size].ljust(size, b"\0")

    def store(self, sectors):
        for sector in sectors:
            start = sector * SECTOR
            data = self.cached[start : min(start + SECTOR, len(self.stored))]
            self.stored[start : start + len(data)] = data
        self.dirty.clear()


@dataclass
class _Handle:
    file: _File
    failures_seen: int


class SimulatedDisk:
    """A file system in memory that keeps only what Linux promises to keep.

    - A power cut keeps any subset of the unsynced sectors, sizes and folder entries.
    - A failed sync stores some sectors and marks all of them clean, so the cache then shows bytes
      that are not on the disk. Each file that was open at the time is told once.
    - `plan(n, what)` makes the nth call from now "fail" or "halt", or first call a function.
      With `only`, it counts just the calls to "write", "sync" or "truncate".
    """

    def __init__(self, seed):
        self.random = Random(seed)
        self._top, self._handles, self._locks = _Folder(), {}, {}
        self._numbers = itertools.count(1)
        self._plans, self._halted = [], False

    def plan(self, calls, what, only=None):
        self._plans.append([calls, what, only])

    def restart(self, *, power_cut):
        self._handles, self._locks, self._plans, self._halted = {}, {}, [], False
        if power_cut:
            self._lose_unsynced(self._top)

    def _lose_unsynced(self, node):
        if isinstance(node, _File):
            self._store_some(node)
            node.cached = bytearray(node.stored)
            return
        names = sorted({*node.entries, *node.stored})
        kept = {name: self.random.choice([node.entries, node.stored]).get(name) for name in names}
        node.entries = {name: child for name, child in kept.items() if child}
        node.stored = dict(node.entries)
        for child in node.entries.values():
            self._lose_unsynced(child)

    def _store_some(self, file):
        sizes = sorted([len(file.stored), len(file.cached)])
        file.resize_stored(self.random.choice([*sizes, self.random.randint(*sizes)]))
        share = self.random.choice([0, 0.5, 0.9, 1])
        file.store([sector for sector in sorted(file.dirty) if self.random.random() < share])

    def _fails(self, name):
        """Count a call, and say whether it is to fail."""
        if self._halted:
            raise Halted
        for plan in self._plans:
            plan[0] -= plan[2] in (None, name)
        for plan in self._plans:
            # Another process would wait for the lock, so it runs at the first call after that.
            if plan[0] <= 0 and not (callable(plan[1]) and self._locks):
                self._plans.remove(plan)
                if callable(plan[1]):
                    plan[1]()
                elif plan[1] == "halt":
                    self._halted = True
                    raise Halted
                return plan[1] == "fail"
        return False

    def _call(self, name=None):
        if self._fails(name):
            raise failure(self.random.choice([errno.EIO, errno.ENOSPC]))

    def _find(self, path):
        node = self._top
        for name in Path(path).parts[1:]:
            if name not in node.entries:
                raise failure(errno.ENOENT)
            node = node.entries[name]
        return node

    def make_folder(self, path, in_journal):
        self._call()
        parent = self._find(path.parent)
        if path.name in parent.entries:
            raise failure(errno.EEXIST)
        parent.entries[path.name] = _Folder()

    def sync_folder(self, path):
        self._call()
        folder = self._find(path)
        folder.stored = dict(folder.entries)

    def list_folder(self, path):
        self._call()
        return list(self._find(path).entries)

    def exists(self, path):
        try:
            return bool(self._find(path))
        except FileNotFoundError:
            return False

    def open(self, path):
        self._call()
        self._find(path.parent).entries.setdefault(path.name, _File(next(self._numbers)))
        return self.open_to_read(path)

    def open_to_read(self, path):
        self._call()
        file, number = self._find(path), next(self._numbers)
        self._handles[number] = _Handle(file, file.failures)
        return number

    def read(self, path):
        self._call()
        return io.BytesIO(self._find(path).cached)

    def read_at(self, number, offset, size):
        self._call()
        return bytes(self._handles[number].file.cached[offset : offset + size])

    def stat(self, which):
        self._call()
        file = self._handles[which].file if isinstance(which, int) else self._find(which)
        return file.inode, len(file.cached)

    def write(self, number, data):
        self._call("write")
        file = self._handles[number].file
        if self.random.random() < 0.3:
            data = data[: self.random.randint(1, len(data))]
        start = len(file.cached)
        file.cached += data
        file.dirty.update(range(start // SECTOR, (len(file.cached) - 1) // SECTOR + 1))
        return len(data)

    def sync(self, number):
        fails = self._fails("sync")
        handle = self._handles[number]
        file = handle.file
        if fails:
            self._store_some(file)
            file.failures += 1
        else:
            file.resize_stored(len(file.cached))
            file.store(sorted(file.dirty))
        if handle.failures_seen < file.failures:
            handle.failures_seen = file.failures
            raise failure(errno.EIO)

    def drop_cache(self, number):
        self._call()
        file = self._handles[number].file
        size = len(file.cached)
        stored = file.stored[:size].ljust(size, b"\0")
        for start in range(0, size, SECTOR):
            if start // SECTOR not in file.dirty:
                file.cached[start : start + SECTOR] = stored[start : start + SECTOR]

    def truncate(self, number, size):
        self._call("truncate")
        del self._handles[number].file.cached[size:]

    def lock(self, number):
        self._call()
        assert self._locks.setdefault(self._handles[number].file, number) == number, "deadlock"

    def unlock(self, number):
        self._release(number)
        self._call()

    def close(self, number):
        self._release(number)
        self._handles.pop(number, None)

    def _release(self, number):
        self._locks = {file: holder for file, holder in self._locks.items() if holder != number}

    def rename(self, source, target):
        self._call()
        moved = self._find(source.parent).entries.pop(source.name)
        self._find(target.parent).entries[target.name] = moved

    def remove(self, path):
        self._call()
        self._find(path.parent).entries.pop(path.name, None)
