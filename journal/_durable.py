"""Making folders and whole files so that they survive a power cut."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from runtally.journal._disk import Disk


def make_folders(disk: Disk, root: Path, folder: Path) -> None:
    """Make `folder`, which is `root` or inside it, and sync the way to it."""
    try:
        disk.make_folder(folder)
    except FileNotFoundError:
        make_folders(disk, root, folder.parent)
        with suppress(FileExistsError):
            disk.make_folder(folder)
    except FileExistsError:
        # Whoever made it may have died before syncing, so sync all the same.
        if root in folder.parents:
            make_folders(disk, root, folder.parent)
    # The folder above a journal may be one that we can enter but not read.
    with suppress(PermissionError):
        disk.sync_folder(folder.parent)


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
