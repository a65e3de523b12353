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
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def read(self, path: Path) -> IO[bytes]:
        return open(path, "rb", buffering=READ_BUFFER_BYTES)

    def stat(self, file: Path | int) -> tuple[int, int]:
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
