"""The game's tab with everything that watches it: its first load, its clock, frames and video."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from math import ceil
from pathlib import Path
from time import monotonic
from typing import Any

from playwright.async_api import CDPSession, Error, Frame, Page, Request

from runtally.drivers.builds import BuildOrigins, host_of, without_query
from runtally.drivers.web._containment import Containment
from runtally.drivers.web._coverage import Coverage
from runtally.drivers.web._listeners import Listeners
from runtally.drivers.web._page_state import read_state
from runtally.drivers.web._recorder import Recorder
from runtally.drivers.web._scripts import ask, inner_frames, page_script, size_of
from runtally.drivers.web._watchdog import Watchdog
from runtally.journal import BadInput, Journal
from runtally.journal.events import Setup, VideoRecorded

_ARRIVE_MS = 20_000
_LOAD_MS = 10_000
_REQUESTS_S = 3.0
_LEAVE_S = 0.2
# Game time: before the first look, at most more while the page is blank, and the steps of both.
_START_MS, _BLANK_MS, _START_STEP_MS = 1000, 3000, 100
_SLICE_MS = 500  # between looks at the network
_MAX_EXITS = 5  # in one slice, since a page may try to leave in a loop
_VIDEO_S = 15


class Tab:
    def __init__(
        self,
        page: Page,
        cdp: CDPSession,
        build: BuildOrigins,
        recorder: Recorder,
        setup: Setup,
        *,
        offline: bool,
    ) -> None:
        self.page = page
        self.build = build
        self.recorder = recorder
        self.listeners = Listeners(page, build, recorder, offline=offline)
        self.containment = Containment(page, cdp, build, recorder)
        self.watchdog = Watchdog(page, cdp, recorder, lambda: bool(self.listeners.navigations()))
        self.coverage = Coverage(cdp, build)
        self.cdp = cdp
        self.setup = setup
        self.watched = True  # not between the inputs of a burst
        self._lasting: set[Request] = set()  # waited for once already
        self._about_to_leave = False
        self._loading = False
        page.on("framenavigated", self._on_navigated)
        cdp.on("Page.frameRequestedNavigation", self._on_leaving)

    async def open(self) -> None:
        """Load the game. Raises `BadInput` unless its server answers."""
        await self.containment.start()
        await self.page.context.add_init_script(page_script(self.setup.seed))
        await self.coverage.start()
        await self._arrive()
        await self.watchdog.watch(self._finish_loading())

    async def stop(self) -> None:
        self.watchdog.expect_close()
        await self.containment.stop()
        await self.recorder.close()

    async def _arrive(self) -> None:
        shown = without_query(self.build.url)
        try:
            response = await self.page.goto(self.build.url, wait_until="commit", timeout=_ARRIVE_MS)
        except Error as error:
            if (status := self.listeners.document_status) < 400:  # an empty 404 is an error too
                raise _unreachable(shown, error) from error
        else:
            status = response.status if response else 200
        if status >= 400:
            message = f"{shown} answered with status {status}; check the address in a browser."
            raise BadInput(message, code="target_status")

    async def _finish_loading(self) -> None:
        """Wait, with a bound, until the game has loaded, painted and gone quiet."""
        await self.settle()
        with suppress(Error):
            await self.containment.forget_history()
        await self.let_start()

    async def let_start(self) -> None:
        """Give a page that has just arrived the time to show its first screen."""
        for ms in range(0, _START_MS + _BLANK_MS, _START_STEP_MS):
            with suppress(Error):
                if ms >= _START_MS and not await self._is_blank():
                    return
            await self.run(_START_STEP_MS)

    async def run(self, ms: float) -> None:
        """Let `ms` of game time pass."""
        if self.setup.seed is None:
            await asyncio.sleep(ms / 1000)
        else:
            for done in range(0, ceil(ms) or 1, _SLICE_MS):
                await self._advance(min(ms - done, _SLICE_MS))
                self.watchdog.progress()
        await self.settle()
        self.watchdog.progress()

    async def _advance(self, ms: float) -> None:
        frames: list[CDPSession | Frame] = [self.cdp, *inner_frames(self.page)]
        for frame in frames:
            left = ms
            for _ in range(_MAX_EXITS):
                await self.settle()
                await self.answers()
                with suppress(Error):  # a navigation can take the document away mid-call
                    if left := await ask(frame, f"runtally.advance({left}, {self.watched:d})"):
                        continue
                break

    async def answers(self) -> None:
        """Wait, with a bound, for the requests that are on their way. Sound streams for ever."""

        def awaited() -> set[Request]:
            fresh = self.listeners.requests - self._lasting
            return {r for r in fresh if r.resource_type not in ("media", "eventsource")}

        await _until(lambda: not awaited(), _REQUESTS_S)
        self._lasting = set(self.listeners.requests)

    async def paint(self) -> None:
        """Wait for a real frame, which is when the browser scrolls and delivers the wheel."""
        with suppress(Error):
            await ask(self.cdp, "runtally.painted()")

    async def settle(self) -> None:
        """Let a navigation that has begun end, and any other window be closed."""
        if self._about_to_leave:  # the page knows a moment before its request is seen
            await _until(lambda: self._loading or bool(self.listeners.navigations()), _LEAVE_S)
            self._about_to_leave = False
        begun = self.listeners.navigations()  # a page that tries to leave in a loop has no last one
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOAD_MS / 1000):
                while any(r in begun or r.redirected_from for r in self.listeners.navigations()):
                    await asyncio.sleep(0.02)
        if self.containment.cleanups:
            await asyncio.wait(self.containment.cleanups, timeout=_LOAD_MS / 1000)
        if self._loading:
            self._loading = False  # a page that never ends loading is waited for only once
            with suppress(Error):
                await self.page.wait_for_load_state(timeout=_LOAD_MS)

    async def capture(self, **options: Any) -> bytes:
        """A frame. Playwright's own screenshot takes three times as long and waits for fonts."""
        shot = await self.cdp.send("Page.captureScreenshot", {"optimizeForSpeed": True, **options})
        return base64.b64decode(shot["data"])

    async def _is_blank(self) -> bool:
        seen = await read_state(self.page)
        return not (seen.letters or seen.canvases or seen.clickables)

    def _on_leaving(self, _: object) -> None:
        self._about_to_leave = True

    def _on_navigated(self, frame: object) -> None:
        self._loading |= frame == self.page.main_frame


async def _until(done: Callable[[], bool], timeout_s: float) -> None:
    deadline = monotonic() + timeout_s
    while not done() and monotonic() < deadline:
        await asyncio.sleep(0.005)


def _unreachable(url: str, error: Error) -> BadInput:
    if "ERR_CONNECTION_REFUSED" in error.message:
        message = f"Nothing is listening at {host_of(url)}; start the game's server and try again."
    else:
        reason = re.search(r"net::\w+|Download", error.message)
        why = reason[0].replace("Download", "it is a download") if reason else "no answer"
        message = f"Could not load {url} ({why}); check the address in a browser."
    return BadInput(message, code="target_unreachable")


@asynccontextmanager
async def recording(tab: Tab, path: Path, journal: Journal) -> AsyncIterator[None]:
    """A recording that fails is a note, never the end of the run."""
    width, height = size_of(tab.page)
    start = tab.page.screencast.start(path=path, size={"width": width, "height": height})
    try:
        await asyncio.wait_for(start, _VIDEO_S)
    except (Error, TimeoutError):
        tab.recorder.note("driver", "This browser could not start a recording.")
        yield
        return
    try:
        yield
    finally:
        await _keep_video(tab, path, journal)


async def _keep_video(tab: Tab, path: Path, journal: Journal) -> None:
    try:
        await asyncio.wait_for(tab.page.screencast.stop(), _VIDEO_S)
        data = await asyncio.to_thread(path.read_bytes)
    except (Error, OSError):
        data = b""
    if data:
        video = await asyncio.to_thread(journal.keep_evidence, data, "mp4")
        tab.recorder.post(VideoRecorded(video=video))
    else:
        tab.recorder.note("driver", "The recording could not be saved.")
