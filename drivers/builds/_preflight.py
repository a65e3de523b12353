"""Whether a ZIP is fit to play. The client reads its directory; the host also reads its bytes."""

import re
import stat
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipInfo

from msgspec import Struct

from runtally.drivers.builds._target import Archive, first_page
from runtally.journal import BadInput
from runtally.projections.wallet import ArchiveLimits

_UNREADABLE = (zipfile.BadZipFile, ValueError, RuntimeError, EOFError, struct.error, zlib.error)
# Python can bound the output of no other method.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ESCAPES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\0")
# A small archive may compress well and do no harm.
_RATIO_FROM_BYTES = 10 << 20


class Preflight(Struct, frozen=True):
    name: str
    size_bytes: int
    unpacked_bytes: int
    entries: int
    depth: int
    entry_point: str | None
    problems: list[str]


def preflight(path: Path, limits: ArchiveLimits) -> Preflight:
    try:
        size = path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
        page = _entry_point(path)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _UNREADABLE as error:
        raise BadInput(f"{path.name} is not a readable ZIP. Pack the build again.") from error
    unpacked = sum(entry.file_size for entry in entries)
    depth = max((len(_name(entry).strip("/").split("/")) for entry in entries), default=0)
    ratio = unpacked // size if unpacked > _RATIO_FROM_BYTES else 0
    measures = (
        (size, limits.archive_bytes, "it is {:,} bytes"),
        (unpacked, limits.unpacked_bytes, "it unpacks to {:,} bytes"),
        (len(entries), limits.entries, "it has {:,} entries"),
        (depth, limits.depth, "it is {:,} levels deep"),
        (ratio, limits.ratio, "it expands {:,} times"),
    )
    problems = [
        f"{words.format(n)}, over the limit of {limit:,}"
        for n, limit, words in measures
        if n > limit
    ]
    problems += _unfit_entries(entries)
    if not page:
        problems.append("it has no index.html at its top")
    return Preflight(path.name, size, unpacked, len(entries), depth, page, problems)


def rejection(path: Path, limits: ArchiveLimits) -> str | None:
    """The first reason not to play it. Every member is inflated, and nothing is written."""
    try:
        if problems := preflight(path, limits).problems:
            return problems[0]
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                # zipfile stops at the stated size, so a member that holds more fails its CRC.
                with archive.open(entry) as member:
                    while member.read(1 << 20):
                        pass
    except (BadInput, OSError, *_UNREADABLE):
        return "it is corrupt, or holds something other than its directory says"
    return None


def _entry_point(path: Path) -> str | None:
    try:
        return first_page(Archive.open(path).members, path.name)
    except BadInput:
        return None


def _name(entry: ZipInfo) -> str:
    return entry.orig_filename.replace("\\", "/")


def _unfit_entries(entries: list[ZipInfo]) -> Iterator[str]:
    seen = Counter(_name(entry).removeprefix("./") for entry in entries if not entry.is_dir())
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
