"""Appending to one stream. Threads may share a writer, and processes may share a stream."""

import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Self, TypeVar, cast
from weakref import WeakSet

from runtally.journal._disk import READ_BUFFER_BYTES, Disk
from runtally.journal._durable import make_folders, write_all, write_file
from runtally.journal._errors import Conflict, DamagedJournal, WriteFailed
from runtally.journal._line import FORMAT, Draft, draft, seal
from runtally.journal._reader import Head, Problem, scan
from runtally.journal._scrub import Scrubber
from runtally.journal.events import Event, StreamOpened, StreamRecovered

E = TypeVar("E", bound=Event)


class Writer:
    """Made by `Journal.writer`. Opening verifies the whole stream and mends a torn tail."""

    def __init__(self, root: Path, stream: str, path: Path, scrubber: Scrubber, disk: Disk) -> None:
        self._root, self._stream, self._path = root, stream, path
        self._scrubber, self._disk = scrubber, disk
        self._file: int | None = None
        self._inode: int | None = None
        self._head = Head()
        self._synced_seq = 0
        self._stopped: str | None = None
        self._writing, self._syncing = threading.Lock(), threading.Lock()
        _writers.add(self)
        try:
            self._commit([])
        except BaseException:
            self.close()
            raise

    def append(self, event: E, *, expected_seq: int | None = None) -> E:
        """Return the event as stored, once it is durable.

        With `expected_seq`, raise `Conflict` unless that is the `seq` of the stream's last event.
        """
        drafted = draft(event, self._scrubber)
        self._commit([drafted], expected_seq)
        return cast(E, drafted.event)

    def extend(self, events: Iterable[Event], *, expected_seq: int | None = None) -> list[Event]:
        """Append events next to each other, with one sync. A crash may keep only the first few."""
        drafts = [draft(event, self._scrubber) for event in events]
        self._commit(drafts, expected_seq)
        return [drafted.event for drafted in drafts]

    def close(self) -> None:
        with self._writing, self._syncing:
            self._stopped = self._stopped or "its writer is closed"
            self._release_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _commit(self, drafts: Sequence[Draft], expected_seq: int | None = None) -> None:
        with self._writing:
            if self._stopped:
                raise WriteFailed(f"Nothing was added to {self._path}: {self._stopped}.")
            try:
                file = self._open() if self._file is None else self._file
                self._disk.lock(file)
                try:
                    self._catch_up(file)
                    if expected_seq not in (None, self._head.seq):
                        raise Conflict(
                            f"{self._stream} is at event {self._head.seq}, not {expected_seq}. "
                            "Read it again."
                        )
                    self._write(file, drafts)
                finally:
                    self._disk.unlock(file)
            except OSError as error:
                raise WriteFailed(
                    f"Cannot write {self._path}: {error.strerror}. "
                    "Mend that, or choose another journal folder."
                ) from error
            seq = self._head.seq
        # Outside the locks, so that others can write while this waits for the disk.
        self._sync(file, seq)

    def _open(self) -> int:
        make_folders(self._disk, self._root, self._path.parent)
        file = self._disk.open(self._path)
        try:
            self._disk.sync_folder(self._path.parent)
            self._inode = self._inode or self._disk.stat(file)[0]
        except OSError:
            self._disk.close(file)
            raise
        self._file = file
        return file

    def _catch_up(self, file: int) -> None:
        """Verify what other writers added, and leave the file ready for the next line."""
        size = self._size()
        head = self._head
        if size == head.offset and head.ends_line and head.seq:
            return
        if not head.ends_line:
            head = self._head = Head()  # An earlier mend failed, and another may have been made.
        with self._disk.read(self._path) as reading:
            for entry in scan(reading, self._stream, head):
                if isinstance(entry, Problem) and entry.is_damage:
                    self._stopped = "the stream is damaged"
                    raise DamagedJournal(f"{entry}. Nothing was added; run `runtally verify`.")
                if isinstance(entry, StreamOpened) and entry.format > FORMAT:
                    self._stopped = "a later release wrote it"
                    raise WriteFailed(f"A later release wrote {self._path}. Upgrade runtally.")
        mends: list[Event] = [] if head.seq else [StreamOpened(stream=self._stream, format=FORMAT)]
        if size > head.offset:
            mends.append(self._trim(file, size))
        if not head.ends_line:
            write_all(self._disk, file, b"\n")
            head.offset, head.ends_line = head.offset + 1, True
        self._write(file, [draft(event, self._scrubber) for event in mends])

    def _size(self) -> int:
        with suppress(FileNotFoundError):
            inode, size = self._disk.stat(self._path)
            if inode == self._inode and size >= self._head.offset:
                return size
        self._stopped = "it was replaced, removed or cut short while open"
        raise DamagedJournal(f"Nothing was added to {self._path}: {self._stopped}.")

    def _trim(self, file: int, size: int) -> StreamRecovered:
        offset = self._head.offset
        side = self._path.with_name(f"{self._path.name}.{offset}-{token_hex(4)}.torn")
        with self._disk.read(self._path) as reading:
            reading.seek(offset)
            write_file(self._disk, side, iter(partial(reading.read, READ_BUFFER_BYTES), b""))
        self._disk.truncate(file, offset)
        return StreamRecovered(torn_bytes=size - offset, saved_as=side.name)

    def _write(self, file: int, drafts: Sequence[Draft]) -> None:
        head, now = self._head, datetime.now(UTC)
        lines, digest = [], head.hash
        for seq, drafted in enumerate(drafts, head.seq + 1):
            line, digest = seal(drafted, seq, now, digest)
            lines.append(line)
        data = b"".join(lines)
        try:
            write_all(self._disk, file, data)
        except OSError:
            # If this fails too, the next append finds a torn tail and mends it.
            with suppress(OSError):
                self._disk.truncate(file, head.offset)
            raise
        count = len(lines)
        self._head = Head(head.seq + count, digest, head.line + count, head.offset + len(data))

    def _sync(self, file: int, seq: int) -> None:
        # One sync at a time: the kernel reports a failure once, and a second caller would miss it.
        with self._syncing:
            if self._synced_seq >= seq:
                return
            if self._file is not None:
                covered = self._head.seq
                try:
                    self._disk.sync(file)
                except OSError as error:
                    # Never retried: the kernel may have dropped the pages and would report success.
                    self._stopped = f"a sync failed ({error.strerror}), so it must be reopened"
                else:
                    if not self._stopped:
                        self._synced_seq = covered
                        return
            raise WriteFailed(
                f"Outcome unknown: the event may or may not be in {self._path}; {self._stopped}.",
                code="outcome_unknown",
            )

    def _release_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):  # All that was promised is already synced.
                self._disk.close(file)


_writers: WeakSet[Writer] = WeakSet()


def _after_fork() -> None:
    # A child shares its parent's file lock, and inherits mutexes that no thread of its own holds.
    for writer in _writers:
        writer._writing, writer._syncing = threading.Lock(), threading.Lock()
        writer._release_file()


os.register_at_fork(after_in_child=_after_fork)
