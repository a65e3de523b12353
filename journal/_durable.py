"""Making folders and whole files so that they survive a power cut."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from runtally.journal._disk import Disk


def make_folders(disk: Disk, root: Path, folder: Path) -> None:
    """Make `folder`, which is `root` or inside it, and sync the way to it."""
    # Whoever made a folder may have died before syncing it, so one that is there is synced too.
    exists = disk.exists(folder)
    if root in folder.parents or not (exists or folder == folder.parent):
        make_folders(disk, root, folder.parent)
    if not exists:
        with suppress(FileExistsError):
            disk.make_folder(folder)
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
def held(disk: Disk, path: Path) -> Iterator[int]:
    """Keep a stream's writers waiting, with all that they wrote synced. Gives the file's size."""
    file = disk.open_to_read(path)
    try:
        disk.lock(file)
        disk.sync(file)
        yield disk.stat(file)[1]
    finally:
        disk.close(file)
