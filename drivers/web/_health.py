"""The checks that are made after each action: bad text, broken images, frame rate and heap."""

import re
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, convert
from playwright.async_api import Error

from runtally.drivers.builds import origin_of, without_query
from runtally.drivers.web._scripts import ask, inner_frames
from runtally.drivers.web._tab import Tab

_CONTEXT_CHARS = 30
_SLOW_FRAMES = 10
_MB = 2**20
# A level that loads makes the heap grow once. A leak makes it grow again and again.
_RISE, _RISES, _GROWTH = 24 * _MB, 4, 128 * _MB


class BadWord(Struct):
    word: str
    text: str
    place: str


class FrameHealth(Struct):
    words: list[BadWord] = []
    images: list[str] = []
    slow_frames: int = 0


class Health:
    def __init__(self, tab: Tab, scrub: Callable[[str], str], *, offline: bool) -> None:
        self._scrub = scrub
        self._tab, self._offline, self._note = tab, offline, tab.recorder.note
        self._places: set[tuple[str, str]] = set()
        self._heaps: list[int] = []  # the lowest size, then the size at each rise

    async def check(self) -> None:
        await self._tab.coverage.take()
        for frame in (self._tab.page.main_frame, *inner_frames(self._tab.page)):
            if not origin_of(frame.url) or frame.url in self._tab.build:
                with suppress(Error):  # it is being replaced
                    found = await ask(frame, "runtally.health()") or {}
                    self._judge(convert(found, FrameHealth))
        with suppress(Error):
            await self._check_heap()

    def _judge(self, found: FrameHealth) -> None:
        for bad in found.words:
            if (bad.word, bad.place) not in self._places:
                self._places.add((bad.word, bad.place))
                self._note(
                    "bad_text", f'The screen shows {bad.word}: "{self._near(bad)}".', "minor"
                )
        for url in found.images:
            if not origin_of(url):
                self._note("broken_image", "An embedded image is broken.", "minor")
            elif url in self._tab.build or not self._offline:
                self._note("broken_image", f"The image {without_query(url)} is broken.", "minor")
        if found.slow_frames >= _SLOW_FRAMES:
            text = "The game's own code holds its frame rate under 10 frames a second."
            self._note("frame_rate", text, "minor")

    def _near(self, bad: BadWord) -> str:
        """Without its numbers, which differ from one sighting to the next."""
        text = re.sub(r"\d+", "#", " ".join(self._scrub(bad.text).split()))
        before, word, after = text.partition(bad.word)
        return before[-_CONTEXT_CHARS:] + word + after[:_CONTEXT_CHARS]

    async def _check_heap(self) -> None:
        size = await self._heap()
        if self._heaps and size > self._heaps[-1] + _RISE:
            await self._tab.cdp.send("HeapProfiler.collectGarbage")
            size = await self._heap()
        if not self._heaps or size < self._heaps[-1] - _RISE:
            self._heaps = [size]
        elif size > self._heaps[-1] + _RISE:
            self._heaps.append(size)
        if len(self._heaps) > _RISES and size - self._heaps[0] > _GROWTH:
            text = f"The game's heap keeps growing, by over {_GROWTH // _MB} MB so far."
            self._note("heap", text, "minor")

    async def _heap(self) -> int:
        return int((await self._tab.cdp.send("Runtime.getHeapUsage"))["usedSize"])
