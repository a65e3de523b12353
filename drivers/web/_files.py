"""The files of a build in a folder or a ZIP, and the rule for which of them may be read."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    root: Path  # with its links resolved

    def read(self, name: str) -> bytes | None:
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

    def read(self, name: str) -> bytes | None:
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(self.members[name])
        except (KeyError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error):
            return None


def is_public(parts: Iterable[str]) -> bool:
    """False for `..` and for dotfiles such as `.env`, at any depth."""
    return not any(part.startswith(".") for part in parts)
