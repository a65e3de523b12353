"""An error's stack as frames in the game's own source. Only the build is asked for files."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen

import httpx
from msgspec.structs import replace

from runtally.drivers.builds import BuildOrigins, without_query
from runtally.drivers.web._source_map import SourceMap, SourcePlace, read_source_map
from runtally.journal.events import NoteAdded, StackFrame

MAX_FRAMES = 10
_MAX_CHARS = 200  # A longer line is minified, and says nothing to a reader.
_MAX_FILE_BYTES = 64 << 20
_FETCH_S = 5
_FRAME = re.compile(
    r"^\s+at (?:async )?(?:(?P<function>.+?) \((?:eval at .*\()?)?"
    r"(?P<url>https?://\S+?):(?P<line>\d{1,9}):(?P<column>\d{1,9})(?:\).*)?$",
    re.MULTILINE,
)
_MAP_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)
_LINE_END = re.compile("\r\n|[\n\r\u2028\u2029]")
_PLACE = re.compile(r" \(at \S+:\d+\)$")


class Stacks:
    """Each file is fetched once, and only after an error has passed through it."""

    def __init__(self, build: BuildOrigins) -> None:
        self._build = build
        self._fetch: Callable[[str], tuple[str, str | None]] = cache(self._download)
        self._map: Callable[[str], tuple[str, SourceMap | None]] = cache(self._find_map)

    async def added_to(self, note: NoteAdded, stack: str) -> NoteAdded:
        """The note with the frames of V8's `stack`. A place that ends its text is mapped too."""
        calls = list(_FRAME.finditer(stack))[:MAX_FRAMES]
        frames = await asyncio.to_thread(lambda: tuple(map(self._frame, calls)))
        if not frames:
            return note
        text = _PLACE.sub(lambda _: f" (at {frames[0].file}:{frames[0].line})", note.text)
        return replace(note, text=text, stack=frames)

    def _frame(self, call: re.Match[str]) -> StackFrame:
        url, line, column = call["url"], max(int(call["line"]) - 1, 0), int(call["column"]) - 1
        base, source_map = self._map(url)
        mapped = source_map.origin(line, column) if source_map else None
        origin = mapped or SourcePlace(url, line, column, None)
        address = _joined(base, origin.source)
        content = origin.content or self._fetch(address)[0]
        code = dict(enumerate(_LINE_END.split(content))).get(origin.line, "").strip()
        name = None if mapped else call["function"]  # A bundle's names are not the source's.
        return StackFrame(
            file=self._shown(address),
            line=origin.line + 1,
            column=origin.column + 1,
            function=name if name and len(name) <= _MAX_CHARS else None,
            code=code if 0 < len(code) <= _MAX_CHARS else None,
        )

    def _shown(self, address: str) -> str:
        """A bundler's own address, such as `webpack://game/./src/a.js`, is shown by its path."""
        parts = urlsplit(address)
        if parts.scheme in ("http", "https"):
            return self._build.portable(without_query(address))[: 2 * _MAX_CHARS]
        return re.sub(r"^(\.*/)*", "/", parts.path)[: 2 * _MAX_CHARS]

    def _find_map(self, url: str) -> tuple[str, SourceMap | None]:
        """The address that the map's sources are relative to, and the map."""
        script, header = self._fetch(url)
        named = header or next(reversed(_MAP_COMMENT.findall(script)), None)
        if named is None:
            return url, None
        if named.startswith("data:"):
            with suppress(ValueError), urlopen(named) as inline:
                return url, read_source_map(inline.read().decode("utf-8-sig"))
            return url, None
        address = _joined(url, named)
        return address, read_source_map(self._fetch(address)[0])

    def _download(self, url: str) -> tuple[str, str | None]:
        """The file's text, which is empty if it cannot be had, and its `SourceMap` header."""
        if url not in self._build:
            return "", None
        body = bytearray()
        with (
            suppress(httpx.HTTPError, httpx.InvalidURL),
            httpx.stream("GET", url, timeout=_FETCH_S, trust_env=False) as response,
        ):
            for piece in response.raise_for_status().iter_bytes():
                body += piece
                if len(body) > _MAX_FILE_BYTES:
                    return "", None
            return body.decode("utf-8-sig", "replace"), response.headers.get("SourceMap")
        return "", None


def _joined(base: str, relative: str) -> str:
    """What is not an address, as a map's own text may not be, names no file."""
    try:
        return urljoin(base, relative)
    except ValueError:
        return ""
