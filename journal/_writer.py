"""Appending to one stream. Threads may share a writer, and processes may share a stream."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Self, TypeVar, cast
from weakref import WeakSet

from msgspec.structs import replace

from runtally.journal._disk import READ_BUFFER_BYTES, Disk, make_folders, write_all, write_file
from runtally.journal._errors import BadInput, Conflict, DamagedJournal, WriteFailed
from runtally.journal._layout import file_label, next_copy
from runtally.journal._line import FORMAT, SEAL_BYTES, Draft, draft, seal
from runtally.journal._reader import Head, Problem, scan
from runtally.journal._scrub import Scrubber
from runtally.journal.events import Event, StreamOpened, StreamRecovered

E = TypeVar("E", bound=Event)
# Makes an event durable, and returns it as it was stored.
Append = Callable[[Event], Awaitable[Event]]
_ENDING_BYTES = SEAL_BYTES + len(b"\r\n")


class Writer:
    """Made by `Journal.writer`. Opening verifies the whole stream and repairs a torn tail.

    With `verified`, it takes the stream up to there to be sound and on disk.
    """

    def __init__(
        self,
        root: Path,
        stream: str,
        path: Path,
        scrubber: Scrubber,
        disk: Disk,
        verified: Head | None = None,
    ) -> None:
        self._root, self._stream, self._path = root, stream, path
        self._scrubber, self._disk = scrubber, disk
        self._label = file_label(path, stream)
        # As text, since every append looks at both, and a Path is slow to hand to the system.
        self._path_text, self._next_copy = str(path), str(next_copy(path))
        self._file: int | None = None
        self._inode: int | None = None
        self._head = Head()
        self._written = self._synced = copy(verified or Head())  # Copies, which no thread changes.
        self._trusts_cache = False
        self._stopped: str | None = None
        self._writing, self._syncing = threading.Lock(), threading.Lock()
        _writers.add(self)
        try:
            self._commit([])
        except BaseException:
            self.close()
            raise

    @property
    def seq(self) -> int:
        """The last event that this writer knows to be on disk."""
        return self._synced.seq

    @property
    def size(self) -> int:
        return self._synced.offset

    @property
    def stopped(self) -> bool:
        """Whether only a new writer can add to the stream."""
        return self._stopped is not None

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

    def __del__(self) -> None:
        self._release_file()

    def _commit(self, drafts: Sequence[Draft], expected_seq: int | None = None) -> None:
        with self._writing:
            if self._stopped:
                raise WriteFailed(f"Nothing was added to {self._path}: {self._stopped}.")
            try:
                file = self._open() if self._file is None else self._file
                self._disk.lock(file)
                try:
                    if not self._trusts_cache:
                        self._start_from_disk(file)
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
                    "Check the folder's permissions and free space, or choose another journal."
                ) from error
            written = self._written = copy(self._head)
        # Outside the locks, so that others can write while this waits for the disk.
        with self._syncing:
            if self._synced.seq < written.seq:
                covered = self._written
                self._sync(file)
                self._synced = covered

    def _open(self) -> int:
        if self._root.resolve() not in self._path.resolve().parents:
            raise BadInput(f"{self._path} leads out of the journal by a link. Remove the link.")
        make_folders(self._disk, self._root, self._path.parent)
        file = self._disk.open(self._path)
        try:
            self._disk.sync_folder(self._path.parent)
            self._inode = self._inode or self._disk.stat(file)[0]
        except OSError:
            self._disk.close(file)
            raise
        self._file, self._trusts_cache = file, False
        return file

    def _start_from_disk(self, file: int) -> None:
        # After a failed sync, anyone's, the cache can show bytes that will never reach the disk,
        # and only files that were open at the time are told.
        if self._size(file):
            with self._syncing:
                self._sync(file)
            if self._synced.offset:
                self._disk.drop_cache_from(file, self._synced.offset)
            else:
                self._disk.drop_cache(file)
        # What was synced stays verified, so a forked child does not read it all again.
        self._head, self._trusts_cache = copy(self._synced), True

    def _catch_up(self, file: int) -> None:
        """Verify what other writers added, and leave the file ready for the next line."""
        size = self._size(file)
        head = self._head
        if size == head.offset and head.ends_line and head.seq:
            return
        with self._disk.read(self._path) as reading:
            for entry in scan(reading, self._stream, head, label=self._label):
                if isinstance(entry, Problem) and entry.is_damage:
                    self._stopped = "the stream is damaged"
                    raise DamagedJournal(
                        f"{entry}. Nothing was added; see `runtally verify` and `runtally salvage`."
                    )
                if isinstance(entry, StreamOpened) and entry.format > FORMAT:
                    self._stopped = "a later release wrote it"
                    raise WriteFailed(f"A later release wrote {self._path}. Upgrade runtally.")
        repairs: list[Event] = (
            [] if head.seq else [StreamOpened(stream=self._stream, format=FORMAT)]
        )
        if size > head.offset:
            repairs.append(self._trim(file, size))
        if not head.ends_line:
            write_all(self._disk, file, b"\n")
            head.offset, head.ends_line = head.offset + 1, True
        self._write(file, [draft(event, self._scrubber) for event in repairs])

    def _size(self, file: int) -> int:
        """The file's size, if it is still the stream and still holds our last line."""
        head, disk = self._head, self._disk
        try:
            inode, size = disk.stat(self._path_text)
        except FileNotFoundError:
            inode, size = None, 0
        ending = disk.read_at(file, max(head.offset - _ENDING_BYTES, 0), _ENDING_BYTES)
        if disk.exists(self._next_copy):
            why = "it was salvaged while open, so it must be reopened"
        elif inode != self._inode or size < head.offset or (head.seq and head.hash not in ending):
            why = "it was replaced, removed or cut short while open"
        else:
            return size
        self._stopped = why
        raise DamagedJournal(f"Nothing was added to {self._path}: {why}.")

    def _trim(self, file: int, size: int) -> StreamRecovered:
        offset = self._head.offset
        side = self._path.with_name(f"{self._path.name}.{offset}-{token_hex(4)}.torn")
        with self._disk.read(self._path) as reading:
            reading.seek(offset)
            write_file(self._disk, side, iter(partial(reading.read, READ_BUFFER_BYTES), b""))
        self._cut_back(file)
        return StreamRecovered(torn_bytes=size - offset, saved_as=side.name)

    def _cut_back(self, file: int) -> None:
        self._disk.truncate(file, self._head.offset)
        with self._syncing:
            self._sync(file)  # Or a power cut could mix the old bytes with the next line.

    def _write(self, file: int, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        head, now = self._head, datetime.now(UTC)
        lines, digest = [], head.hash
        for seq, drafted in enumerate(drafts, head.seq + 1):
            line, digest = seal(drafted, seq, drafted.at or now, digest)
            lines.append(line)
        data = b"".join(lines)
        try:
            write_all(self._disk, file, data)
        except OSError:
            # If this fails too, the next append finds a torn tail and repairs it.
            with suppress(OSError):
                self._cut_back(file)
            raise
        count = len(lines)
        self._head = Head(head.seq + count, digest, head.line + count, head.offset + len(data))

    def _sync(self, file: int) -> None:
        """Hold `_syncing`: the kernel reports a failure once, and a second caller would miss it."""
        if not self._stopped:
            try:
                return self._disk.sync(file)
            except OSError as error:
                # Never retried: the kernel may have dropped the pages and would report success.
                self._stopped = f"a sync failed ({error.strerror}), so it must be reopened"
        raise WriteFailed(
            f"Outcome unknown: the event may or may not be in {self._path}; {self._stopped}.",
            code="outcome_unknown",
        )

    def _release_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):  # Every append that returned is already synced.
                self._disk.close(file)


def synced_head(writer: Writer) -> Head:
    return copy(writer._synced)


def copy_in(writer: Writer, events: Iterable[Event], expected_seq: int | None = None) -> None:
    """As `Writer.extend`, but an event that another journal has stamped keeps its time."""
    times = ((event, event.at if event.seq else None) for event in events)
    drafts = [replace(draft(event, writer._scrubber), at=at) for event, at in times]
    writer._commit(drafts, expected_seq)


_writers: WeakSet[Writer] = WeakSet()


def _after_fork() -> None:
    # A child shares its parent's file lock, and inherits mutexes that no thread of its own holds.
    for writer in _writers:
        writer._writing, writer._syncing = threading.Lock(), threading.Lock()
        writer._release_file()


os.register_at_fork(after_in_child=_after_fork)
