"""The files of a build, in a folder or a ZIP, as they may be served."""

import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import ZipInfo

# Gives a file by its served name, or None if it may not or cannot be read.
Read = Callable[[str], bytes | None]
UNREADABLE = (
    zipfile.BadZipFile,
    ValueError,
    RuntimeError,
    EOFError,
    OverflowError,
    struct.error,
    zlib.error,
)


@dataclass(frozen=True)
class Folder:
    root: Path  # with its links resolved

    @contextmanager
    def reader(self) -> Iterator[Read]:
        yield self._read

    def _read(self, name: str) -> bytes | None:
        try:
            path = (self.root / name).resolve()
            if is_public(name.split("/")) and is_public(path.relative_to(self.root).parts):
                return path.read_bytes() if path.is_file() else None
        except (OSError, ValueError, RuntimeError):  # unreadable, outside, or a loop of links
            pass
        return None


@dataclass(frozen=True)
class Archive:
    """A ZIP, read in place. `members` maps the names that are served to the archive's own."""

    path: Path
    members: dict[str, zipfile.ZipInfo]

    @classmethod
    def open(cls, path: Path) -> "Archive":
        with zipfile.ZipFile(path) as archive:
            return cls.of(path, archive.infolist())

    @classmethod
    def of(cls, path: Path, entries: list[ZipInfo]) -> "Archive":
        named = {info.filename.replace("\\", "/"): info for info in entries}
        files = {
            name.removeprefix("./"): info
            for name, info in named.items()
            if is_public(name.removeprefix("./").split("/"))
            and not name.startswith(("/", "__MACOSX/"))
            and not name.endswith("/")
        }
        # The folders that hold everything are left out. commonpath would tidy the names.
        top = os.path.commonprefix(list(files)).rfind("/") + 1  # noqa: RUF071
        return cls(path, {name[top:]: info for name, info in files.items()})

    @contextmanager
    def reader(self) -> Iterator[Read]:
        # Opened once, since opening reads the whole directory.
        with zipfile.ZipFile(self.path) as archive:
            yield partial(self._read, archive)

    def _read(self, archive: zipfile.ZipFile, name: str) -> bytes | None:
        try:
            with archive.open(entry := self.members[name]) as member:
                # With no size, zipfile inflates up to 1 GiB before it cuts to the stated one.
                return member.read(entry.file_size)
        except (KeyError, OSError, *UNREADABLE):
            return None


def is_public(parts: Iterable[str]) -> bool:
    """False for `..` and for dotfiles such as `.env`, at any depth."""
    return not any(part.startswith(".") for part in parts)
