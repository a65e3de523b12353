"""Every system call that durability rests on. A simulated disk replaces this class in tests."""

import fcntl
import os
import sys
from pathlib import Path
from typing import IO

READ_BUFFER_BYTES = 256 * 1024


class Disk:
    def make_folder(self, path: Path) -> None:
        os.mkdir(path, 0o700)

    def sync_folder(self, path: Path) -> None:
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def open(self, path: Path) -> int:
        """Open a file for appending, and create it if need be."""
        return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)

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
        if sys.platform == "darwin":
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)  # fsync there stops at the drive's cache
        else:
            os.fdatasync(file)

    def drop_cache(self, file: int) -> None:
        """Make later reads of synced bytes come from the disk."""
        if sys.platform == "linux":
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)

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
