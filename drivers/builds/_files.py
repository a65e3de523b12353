"""The files of a build in a folder or a ZIP, and the rule for which of them may be read."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

# Gives a file by its served name, or None if it may not or cannot be read.
Read = Callable[[str], bytes | None]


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
            named = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
        files = {
            name.removeprefix("./"): info
            for name, info in named.items()
            if is_public(name.removeprefix("./").split("/"))
            and not name.startswith(("/", "__MACOSX/"))
            and not name.endswith("/")
        }
        while all("/" in name for name in files) and len({n.split("/")[0] for n in files}) == 1:
            files = {name.partition("/")[2]: info for name, info in files.items()}
        return cls(path, files)

    @contextmanager
    def reader(self) -> Iterator[Read]:
        # Opened once, since opening reads the whole directory.
        with zipfile.ZipFile(self.path) as archive:
            yield partial(self._read, archive)

    def _read(self, archive: zipfile.ZipFile, name: str) -> bytes | None:
        try:
            return archive.read(self.members[name])
        except (KeyError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
            return None


def is_public(parts: Iterable[str]) -> bool:
    """False for `..` and for dotfiles such as `.env`, at any depth."""
    return not any(part.startswith(".") for part in parts)
