"""The system calls that durability rests on, and the durable steps that are built from them."""

import errno
import fcntl
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from mmap import PAGESIZE
from pathlib import Path
from secrets import token_hex
from typing import IO

from runtally.journal._access import inherit

READ_BUFFER_BYTES = 256 * 1024
_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


class Disk:
    """Tests replace this class with a simulated disk."""

    def make_folder(self, path: Path, in_journal: bool) -> None:
        """A journal's own folder starts private, wherever it is."""
        os.mkdir(path, 0o700)
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        inherit(folder, path.parent, group=in_journal)
        os.close(folder)

    def sync_folder(self, path: Path) -> None:
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def open(self, path: Path) -> int:
        """Open a file for appending, and create it if need be."""
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
        try:
            file = os.open(path, flags | os.O_EXCL, 0o600)
        except FileExistsError:
            return os.open(path, flags, 0o600)
        inherit(file, path.parent)
        return file

    def open_to_read(self, path: Path) -> int:
        """Open a file so as to lock or sync it, with no way to change it."""
        return os.open(path, os.O_RDONLY)

    def read_at(self, file: int, offset: int, size: int) -> bytes:
        return os.pread(file, size, offset)

    def exists(self, path: Path | str) -> bool:
        return os.access(path, os.F_OK)

    def list_folder(self, path: Path) -> list[str]:
        return os.listdir(path)

    def read(self, path: Path) -> IO[bytes]:
        return open(path, "rb", buffering=READ_BUFFER_BYTES)

    def stat(self, file: Path | str | int) -> tuple[int, int]:
        """The inode and the size."""
        status = os.stat(file)
        return status.st_ino, status.st_size

    def write(self, file: int, data: bytes) -> int:
        return os.write(file, data)

    def sync(self, file: int) -> None:
        if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is None:
            return os.fdatasync(file)
        try:
            fcntl.fcntl(file, full_sync)  # On macOS, fsync stops at the drive's cache.
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # A sync that failed must never be tried again.
                raise
            os.fsync(file)

    def drop_cache(self, file: int) -> None:
        """Make later reads of synced bytes come from the disk."""
        if sys.platform == "linux":
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)

    def drop_cache_from(self, file: int, offset: int) -> None:
        if sys.platform == "linux":
            # From the start of its page, since a part of a page is not dropped.
            os.posix_fadvise(file, offset - offset % PAGESIZE, 0, os.POSIX_FADV_DONTNEED)

    def truncate(self, file: int, size: int) -> None:
        os.ftruncate(file, size)

    def lock(self, file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX)

    def unlock(self, file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def close(self, file: int) -> None:
        os.close(file)

    def rename(self, source: Path, target: Path) -> None:
        os.replace(source, target)

    def remove(self, path: Path) -> None:
        os.unlink(path)


def make_folders(disk: Disk, root: Path, folder: Path) -> None:
    """Make `folder`, which is `root` or inside it, and sync the way to it."""
    # Whoever made a folder may have died before syncing it, so one that is there is synced too.
    exists = disk.exists(folder)
    if root in folder.parents or not (exists or folder == folder.parent):
        make_folders(disk, root, folder.parent)
    if not exists:
        with suppress(FileExistsError):
            disk.make_folder(folder, root in folder.parents)
    try:
        disk.sync_folder(folder.parent)
    except OSError as error:
        # Above a journal there may be a folder that we cannot read, or of a kind that has no sync.
        if root in folder.parents or error.errno not in (errno.EACCES, errno.EPERM, errno.EINVAL):
            raise


def write_all(disk: Disk, file: int, data: bytes) -> None:
    while data:
        data = data[disk.write(file, data) :]


def write_file(disk: Disk, path: Path, pieces: Iterable[bytes]) -> None:
    """Put a file in place whole or not at all."""
    partial = path.with_name(f".{token_hex(8)}.partial")
    file = disk.open(partial)
    try:
        for piece in pieces:
            write_all(disk, file, piece)
        disk.sync(file)
        disk.rename(partial, path)
    except BaseException:
        with suppress(OSError):
            disk.remove(partial)
        raise
    finally:
        disk.close(file)
    disk.sync_folder(path.parent)


@contextmanager
def locked_and_synced(disk: Disk, path: Path, reread_from: int | None = None) -> Iterator[int]:
    """Lock a stream against its writers and sync what they wrote. Yields the file's size.

    Later reads from the offset `reread_from` on then come from the disk.
    """
    file = disk.open_to_read(path)
    try:
        disk.lock(file)
        disk.sync(file)
        if reread_from is not None:
            disk.drop_cache_from(file, reread_from)
        yield disk.stat(file)[1]
    finally:
        disk.close(file)
