"""The files that an import's paths stand for."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runtally.drivers.files import STDIN
from runtally.drivers.imports._attempts import FOLDER, stage_paths
from runtally.drivers.imports._rows import ImportOptions, digest
from runtally.journal import BadInput

# With what rotation adds, as in calls.jsonl.2.gz.
_LOG = re.compile(
    r"\.(jsonl|ndjson|json|csv|tsv|xlsx|db|log)([.-][\d_-]+)?(\.gz|\.zst)?$", re.IGNORECASE
)
# Raise it when a reader would find more in a file that has not changed.
_READERS_VERSION = 1
_LEFT_OUT = (".git", "node_modules", ".runtally")


class Found(NamedTuple):
    """A file that is `named` was not just in a folder. A `stage` is one of attempt rows."""

    path: Path
    named: bool = False
    stage: bool = False

    @property
    def may_be_log(self) -> bool:
        return self.named or bool(_LOG.search(self.path.name) and self.path.is_file())

    @property
    def stage_name(self) -> str | None:
        return self.path.stem if self.stage else None

    def stamp(self, hints: ImportOptions) -> str | None:
        """It changes when the file does, or the way in which it would be read."""
        # A database changes in a file beside it, and an attempt's time may be its file's.
        if self.stage or self.path == STDIN or self.path.suffix == ".db" or not self.path.is_file():
            return None
        stat = self.path.stat()
        facts = self.path.absolute(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return digest(ascii((facts, hints, _READERS_VERSION)).encode()).hex()


def files_in(paths: Sequence[Path], journal: Path) -> list[Found]:
    """In the order of their names, and each once."""
    found: dict[Path, Found] = {}
    for path in paths:
        for each in _files(path, journal.resolve()):
            found.setdefault(each.path.resolve(), each)
    return list(found.values())


def _files(path: Path, journal: Path) -> Iterator[Found]:
    if path != STDIN and not path.exists():
        raise BadInput(
            f"Cannot read {path}: there is no such file. Check the path.", code="unreadable"
        )
    if path.is_file() and path.resolve().parent.name == FOLDER:
        yield from (Found(each, stage=True) for each in stage_paths(path.resolve()))
    elif path == STDIN or not path.is_dir():
        yield Found(path, named=True)
    else:
        for name, folders, files in os.walk(path, onerror=_refuse):
            whole = Path(name).resolve()
            if whole == journal or FOLDER in (*folders, whole.name):
                folders.clear()
                yield from (Found(each, stage=True) for each in stage_paths(whole))
            else:
                folders[:] = sorted(each for each in folders if each not in _LEFT_OUT)
                yield from (Found(Path(name, each)) for each in sorted(files))


def _refuse(error: OSError) -> None:
    raise BadInput(f"Cannot read {error.filename}: {error.strerror}.", code="unreadable")
