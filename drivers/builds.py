"""A web game's build: its files, whether its ZIP is fit to play, and which URLs are its own.

A target is what the user asked to play: a URL, a folder, an HTML file or a ZIP. To check a ZIP, the
client reads its directory; the host also reads its bytes.
"""

import os
import re
import stat
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader, FileIO
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit, urlunsplit
from zipfile import ZipInfo

from msgspec import Struct

from runtally.journal import BadInput
from runtally.projections.wallet import ArchiveLimits

_KINDS = "a URL, a folder, an HTML file or a ZIP"
_PAGES = (".html", ".htm")
_BARE_HOST = re.compile(r"((localhost|127\.0\.0\.1|\[::1\])(:\d+)?|[\w.-]+:\d+)([/?#].*)?")
# Gives a file by its served name, or None if it may not or cannot be read.
Read = Callable[[str], bytes | None]
_UNREADABLE = (
    zipfile.BadZipFile,
    ValueError,
    RuntimeError,
    EOFError,
    OverflowError,
    struct.error,
    zlib.error,
)
# Python can bound the output of no other method.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ESCAPES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\0")
# A small archive may compress well and do no harm.
_RATIO_FROM_BYTES = 10 << 20
_MAX_DIRECTORY_BYTES = 8 << 20
_ENTRY_MARK = b"PK\x01\x02"  # Each entry of a ZIP's directory starts with it.
_BLOCK_BYTES = 1 << 20
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Folder:
    root: Path  # with its links resolved

    @contextmanager
    def reader(self) -> Iterator[Read]:
        yield self._read

    def _read(self, name: str) -> bytes | None:
        try:
            path = (self.root / name).resolve()
            if _is_public(name.split("/")) and _is_public(path.relative_to(self.root).parts):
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
            if _is_public(name.removeprefix("./").split("/"))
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
        except (KeyError, OSError, *_UNREADABLE):
            return None


def _is_public(parts: Iterable[str]) -> bool:
    """False for `..` and for dotfiles such as `.env`, at any depth."""
    return not any(part.startswith(".") for part in parts)


@dataclass(frozen=True)
class Target:
    """With `files`, runtally serves the build and `url` is the path of its first page."""

    name: str
    url: str = field(repr=False)
    files: Folder | Archive | None = None


def resolve_target(text: str) -> Target:
    """Check what `text` names. Nothing is started, written or requested."""
    path = os.path.expanduser(text)
    if os.path.exists(path):
        try:
            return _on_disk(Path(path).resolve(), text)
        except OSError as error:
            raise BadInput(f"Cannot read {text} ({error.strerror}); check its access.") from error
    if "://" in text:
        return _url(text)
    if _BARE_HOST.fullmatch(text):
        return _url(f"http://{text}")
    hint = f"give {_KINDS}. For a command, add --driver terminal or --driver desktop"
    raise BadInput(f"There is nothing at {text!r}; {hint}.", code="target_missing")


def _url(url: str) -> Target:
    if origin_of(url) is None:
        shown = url.partition("?")[0].rpartition("@")[2]
        raise BadInput(f"{shown} is not a valid http or https URL; give {_KINDS}.")
    name = without_query(url)
    return Target(name.removesuffix("/") if urlsplit(url).path in ("", "/") else name, url)


def _on_disk(path: Path, text: str) -> Target:
    files: Folder | Archive
    if path.is_dir():
        files, page = Folder(path), _first_page(os.listdir(path), text)
    elif path.suffix.lower() in _PAGES:
        files, page = Folder(path.parent), path.name
    elif path.suffix.lower() == ".zip":
        files = _archive(path, text)
        page = _first_page(files.members, text)
    else:
        raise BadInput(f"{text} is not a web game; give {_KINDS}.")
    with files.reader() as read:
        content = read(page)
    if content is None:
        raise BadInput(
            f"Cannot serve {page} from {text}; make it an ordinary, readable file of the build."
        )
    return Target(path.name, f"/{quote(page)}", files)


def _archive(path: Path, text: str) -> Archive:
    try:
        return Archive.open(path)
    except _UNREADABLE as error:
        raise BadInput(f"{text} is not a readable ZIP; pack the build again.") from error


def _first_page(names: Iterable[str], text: str) -> str:
    pages = [n for n in names if "/" not in n and n.lower().endswith(_PAGES) and _is_public([n])]
    if "index.html" in pages:
        return "index.html"
    if len(pages) == 1:
        return pages[0]
    raise BadInput(f"{text} has no index.html at its top; give the built game or its HTML file.")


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
    except _UNREADABLE as error:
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
    except (BadInput, OSError, *_UNREADABLE):
        return "it is corrupt, or holds something other than its directory says"
    return None


def _entry_point(archive: Archive) -> str | None:
    try:
        return _first_page(archive.members, archive.path.name)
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


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class BuildOrigins:
    """The target's origin, and the one that its first load landed on."""

    def __init__(self, url: str, *, served: bool) -> None:
        self.url = url
        self.served = served
        self._origins: set[Origin] = set()
        self._hop: Origin | None = None
        self.admit(url)

    def heading_for(self, url: str) -> None:
        """Let the first load reach one hop of its redirects, which may not be where it lands."""
        self._hop = origin_of(url)

    def admit(self, url: str) -> None:
        if origin := origin_of(url):
            hosts = _LOOPBACK if origin.host in _LOOPBACK else (origin.host,)
            self._origins |= {origin._replace(host=host) for host in hosts}

    def __contains__(self, url: str) -> bool:
        return origin_of(url) in self._origins

    def listens_at(self, host: str, port: int) -> bool:
        return any(o and (o.host, o.port) == (host, port) for o in (*self._origins, self._hop))

    def addresses(self) -> list[str]:
        """Each origin as `scheme://host:port`."""
        return sorted(f"{o.scheme}://{_bracketed(o.host)}:{o.port}" for o in self._origins)

    def portable(self, text: str) -> str:
        """The text with a served build's URLs as paths, since its port differs in each run."""
        if not self.served:
            return text
        origins = "|".join(map(re.escape, self.addresses()))
        return re.sub(rf"(?:{origins})(?!\d)/?([^\s?#]*)(\?[^\s)]*)?", r"/\1", text)


def origin_of(url: str) -> Origin | None:
    """None for anything but a valid HTTP address."""
    try:
        parts = urlsplit(url.replace("\\", "/"))  # as a browser reads it
        host = (parts.hostname or "").encode("idna").decode()
        default_port = _PORTS[parts.scheme]
        return Origin(parts.scheme, host, parts.port or default_port) if host else None
    except (KeyError, ValueError):
        return None


def host_of(url: str) -> str:
    """The host with any unusual port, or only the scheme of an address such as `mailto:`."""
    origin = origin_of(url)
    if origin is None:
        return f"{url.partition(':')[0][:20]}:"
    port = "" if origin.port == _PORTS[origin.scheme] else f":{origin.port}"
    return _bracketed(origin.host) + port


def without_query(url: str) -> str:
    """Without the parts that can hold a secret: user, password, query and fragment."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
