"""The game's tab with everything that watches it: its first load, its clock, frames and video."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from runtally.drivers.builds import BuildOrigins, host_of, without_query
from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.web._containment import Containment
from runtally.drivers.web._page_state import MARKS_SCRIPT, read_state
from runtally.drivers.web._recorder import Listeners, Recorder
from runtally.drivers.web._watchdog import Watchdog
from runtally.journal import BadInput, Journal
from runtally.journal.events import VideoRecorded

_ARRIVE_MS = 20_000
_LOAD_MS = 10_000
_PAINT_S = 3.0
_QUIET_S = 0.1
_PAINTED = """() => new Promise(done =>
  new PerformanceObserver(done).observe({type: 'paint', buffered: true})).then(() => {})"""
_VIDEO_S = 15


class Tab:
    def __init__(
        self, page: Page, cdp: CDPSession, build: BuildOrigins, recorder: Recorder, *, offline: bool
    ) -> None:
        self.page = page
        self.build = build
        self.recorder = recorder
        self.listeners = Listeners(page, build, recorder, offline=offline)
        self.containment = Containment(page, cdp, build, recorder)
        self.watchdog = Watchdog(page, cdp, recorder, lambda: bool(self.listeners.navigations()))
        self._cdp = cdp
        self._loading = False
        page.on("framenavigated", self._on_navigated)

    async def open(self, *, hold_clock: bool) -> None:
        """Load the game. Raises `BadInput` unless its server answers."""
        await self.containment.start()
        await self.page.context.add_init_script(MARKS_SCRIPT)
        if hold_clock:
            await self.page.clock.install()
        await self._arrive()
        await self.watchdog.watch(self._finish_loading())
        if hold_clock:
            await self.watchdog.watch(self.pause_clock())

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
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_PAINT_S):
                await self.page.evaluate(_PAINTED)
                await asyncio.sleep(_QUIET_S)
                while self.listeners.requests or await self._is_blank():
                    await asyncio.sleep(_QUIET_S)

    async def settle(self) -> None:
        """Let a navigation that has begun end, and any other window be closed."""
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

    async def pause_clock(self) -> None:
        # The clock stops even when the time asked for has passed, so the second try is exact.
        for _ in range(2):
            with suppress(Error):
                now_ms = await self.page.evaluate("Date.now()")
                await self.page.clock.pause_at((now_ms + 2) / 1000)
                break

    async def capture(self, **options: Any) -> bytes:
        """A frame. Playwright's own screenshot takes three times as long and waits for fonts."""
        shot = await self._cdp.send("Page.captureScreenshot", {"optimizeForSpeed": True, **options})
        return base64.b64decode(shot["data"])

    async def _is_blank(self) -> bool:
        seen = await read_state(self.page)
        return not (seen.letters or seen.canvases or seen.clickables)

    def _on_navigated(self, frame: object) -> None:
        self._loading |= frame == self.page.main_frame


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
    start = tab.page.screencast.start(path=path, size={"width": WIDTH, "height": HEIGHT})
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
