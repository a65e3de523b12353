"""Whether a ZIP is fit to play. A client reads its directory, and a host also reads its bytes."""

import re
import stat
import zipfile
from collections import Counter
from collections.abc import Iterator
from io import BufferedReader, FileIO
from pathlib import Path
from zipfile import ZipInfo

from msgspec import Struct

from runtally.drivers.builds._files import UNREADABLE, Archive
from runtally.drivers.builds._target import first_page
from runtally.journal import BadInput
from runtally.projections.wallet import ArchiveLimits

# Python can bound the output of no other method.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ESCAPES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\0")
# A small archive may compress well and do no harm.
_RATIO_FROM_BYTES = 10 << 20
_MAX_DIRECTORY_BYTES = 8 << 20
_ENTRY_MARK = b"PK\x01\x02"  # Each entry of a ZIP's directory starts with it.
_BLOCK_BYTES = 1 << 20


class Preflight(Struct, frozen=True):
    """A directory that is too large is not read, so `unpacked_bytes` and `depth` are None."""

    name: str
    size_bytes: int
    unpacked_bytes: int | None
    entries: int
    depth: int | None
    entry_point: str | None
    problems: list[str]


class _LargeDirectory(Exception):
    def __init__(self, entries: int, problems: list[str]) -> None:
        self.entries, self.problems = entries, problems


class _GuardedZip(BufferedReader):
    """A file that measures the directory at the moment when zipfile asks for it.

    The count that a ZIP states can lie, and zipfile ignores it. A parser of our own could be led to
    another directory than the one that zipfile then loads.
    """

    def __init__(self, path: Path, max_entries: int) -> None:
        super().__init__(FileIO(path))
        self._max_entries = max_entries

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > 0:
            entries = self._entries_ahead(size)
            if problems := _exceeded(
                (entries, self._max_entries, "it has {:,} entries"),
                (size, _MAX_DIRECTORY_BYTES, "its directory is {:,} bytes"),
            ):
                raise _LargeDirectory(entries, problems)
        return super().read(size)

    def _entries_ahead(self, size: int) -> int:
        start, count, block = self.tell(), 0, b""
        while size and (more := super().read(min(size, _BLOCK_BYTES))):
            block, size = block[1 - len(_ENTRY_MARK) :] + more, size - len(more)
            count += block.count(_ENTRY_MARK)
        self.seek(start)
        return count


def preflight(path: Path, limits: ArchiveLimits) -> Preflight:
    try:
        size = path.stat().st_size
        with _GuardedZip(path, limits.entries) as file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
    except _LargeDirectory as large:
        return Preflight(path.name, size, None, large.entries, None, None, large.problems)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UNREADABLE as error:
        raise BadInput(f"{path.name} is not a readable ZIP. Pack the build again.") from error
    unpacked = sum(entry.file_size for entry in entries)
    depth = max((_name(entry).strip("/").count("/") + 1 for entry in entries), default=0)
    ratio = unpacked // size if unpacked > _RATIO_FROM_BYTES else 0
    problems = _exceeded(
        (size, limits.archive_bytes, "it is {:,} bytes"),
        (unpacked, limits.unpacked_bytes, "it unpacks to {:,} bytes"),
        (depth, limits.depth, "it is {:,} levels deep"),
        (ratio, limits.ratio, "it expands {:,} times"),
    )
    # Each entry could make the host inflate the same long run of bytes that give no output.
    if sum(entry.compress_size for entry in entries) > size:
        problems.append("its entries overlap")
    problems += _unfit_entries(entries)
    if not (page := _entry_point(Archive.of(path, entries))):
        problems.append("it has no index.html at its top")
    return Preflight(path.name, size, unpacked, len(entries), depth, page, problems)


def _exceeded(*measures: tuple[int, int, str]) -> list[str]:
    return [
        f"{words.format(n)}, over the limit of {limit:,}"
        for n, limit, words in measures
        if n > limit
    ]


def rejection(path: Path, limits: ArchiveLimits) -> str | None:
    """The first reason not to play it. Every member is inflated, and nothing is written."""
    try:
        if problems := preflight(path, limits).problems:
            return problems[0]
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                # zipfile stops at the stated size, and checks the CRC of what it has by then.
                with archive.open(entry) as member:
                    while member.read(_BLOCK_BYTES):
                        pass
    except (BadInput, OSError, *UNREADABLE):
        return "it is corrupt, or holds something other than its directory says"
    return None


def _entry_point(archive: Archive) -> str | None:
    try:
        return first_page(archive.members, archive.path.name)
    except BadInput:
        return None


def _name(entry: ZipInfo) -> str:
    return entry.orig_filename.replace("\\", "/")


def _unfit_entries(entries: list[ZipInfo]) -> Iterator[str]:
    seen = Counter(n.removeprefix("./") for n in map(_name, entries) if not n.endswith("/"))
    kinds = {
        "escapes its folder": lambda entry: _ESCAPES.search(_name(entry)),
        "is a link": lambda entry: stat.S_ISLNK(entry.external_attr >> 16),
        "is encrypted": lambda entry: entry.flag_bits & 1,
        "is packed by a method other than deflate": lambda e: e.compress_type not in _METHODS,
        "is there twice": lambda entry: seen[_name(entry).removeprefix("./")] > 1,
    }
    for fault, has_it in kinds.items():
        if names := list(dict.fromkeys(_name(entry) for entry in filter(has_it, entries))):
            more = f", like {len(names) - 1:,} more" if names[1:] else ""
            yield f"{names[0][:100]} {fault}{more}"
