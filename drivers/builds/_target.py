"""What the user asked to play: a URL, a folder, an HTML file or a ZIP."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from runtally.drivers.builds._files import UNREADABLE, Archive, Folder, is_public
from runtally.drivers.builds._origins import origin_of, without_query
from runtally.journal import BadInput

_KINDS = "a URL, a folder, an HTML file or a ZIP"
_HINT = f"give {_KINDS}. For a command, add --driver terminal or --driver desktop"
_PAGES = (".html", ".htm")
_BARE_HOST = re.compile(r"((localhost|127\.0\.0\.1|\[::1\])(:\d+)?|[\w.-]+:\d+)([/?#].*)?")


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
    raise BadInput(f"There is nothing at {text!r}; {_HINT}.", code="target_missing")


def _url(url: str) -> Target:
    if origin_of(url) is None:
        shown = url.partition("?")[0].rpartition("@")[2]
        raise BadInput(f"{shown} is not a valid http or https URL; give {_KINDS}.")
    name = without_query(url)
    return Target(name.removesuffix("/") if urlsplit(url).path in ("", "/") else name, url)


def _on_disk(path: Path, text: str) -> Target:
    files: Folder | Archive
    if path.is_dir():
        files, page = Folder(path), first_page(os.listdir(path), text)
    elif path.suffix.lower() in _PAGES:
        files, page = Folder(path.parent), path.name
    elif path.suffix.lower() == ".zip":
        files = _archive(path, text)
        page = first_page(files.members, text)
    else:
        raise BadInput(f"{text} is not a web game; {_HINT}.")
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
    except UNREADABLE as error:
        raise BadInput(f"{text} is not a readable ZIP; pack the build again.") from error


def first_page(names: Iterable[str], text: str) -> str:
    pages = [n for n in names if "/" not in n and n.lower().endswith(_PAGES) and is_public([n])]
    if "index.html" in pages:
        return "index.html"
    if len(pages) == 1:
        return pages[0]
    raise BadInput(f"{text} has no index.html at its top; give the built game or its HTML file.")
