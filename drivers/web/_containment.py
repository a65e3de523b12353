"""Keeping the page on the build.

Documents are intercepted on the browser's own connection, which sees popups and each hop of a
redirect. An exit is answered with an empty 204, so the page stays as it was.
"""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import suppress
from importlib.resources import files
from typing import Any

from playwright.async_api import CDPSession, Error, Frame, Page

from runtally.drivers.builds import BuildOrigins, origin_of, without_query
from runtally.drivers.web._recorder import DOWNLOAD, Recorder

_SCRIPT = files(__package__).joinpath("_containment.js").read_text("utf-8")
# A blank popup is often pointed somewhere a moment later, and that attempt belongs in the journal.
_WINDOW_GRACE_S = 1.0


class Containment:
    """`home` is the last address on the build. `cleanups` are windows and exits being undone."""

    def __init__(
        self, page: Page, tab: CDPSession, build: BuildOrigins, recorder: Recorder
    ) -> None:
        self.home = build.url
        self.cleanups: set[asyncio.Task[None]] = set()
        self._page = page
        self._tab = tab
        self._build = build
        self._recorder = recorder
        self._landed = False
        self._windows: dict[str, asyncio.Event] = {}  # set once that window's exit is refused
        self._window_urls: dict[str, str] = {}
        self._refused_unopened = 0

    async def start(self) -> None:
        context = self._page.context
        assert context.browser
        self._main = (await self._tab.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        self._browser = await context.browser.new_browser_cdp_session()
        self._browser.on("Target.targetCreated", self._on_target)
        self._browser.on("Fetch.requestPaused", self._on_document)
        self._page.on("framenavigated", self._on_landing)
        self._tab.on("Page.windowOpen", self._on_opening)
        await self._tab.send("Page.enable")
        await self._browser.send("Target.setDiscoverTargets", {"discover": True})
        await self._browser.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        await context.expose_binding("__runtallyReport", self._on_report)
        await context.add_init_script(f"({_SCRIPT})({json.dumps(self._build.addresses())})")

    async def forget_history(self) -> None:
        """So that `history.back()` has nowhere outside the build to go."""
        await self._tab.send("Page.resetNavigationHistory")

    async def stop(self) -> None:
        for cleanup in self.cleanups:
            cleanup.cancel()
        await asyncio.gather(*self.cleanups, return_exceptions=True)

    async def _on_document(self, paused: dict[str, Any]) -> None:
        request = {"requestId": paused["requestId"]}
        with suppress(Error):  # the window may be gone
            if self._allows(paused):
                await self._browser.send("Fetch.continueRequest", request)
            else:
                empty = {"responseCode": 204, "body": ""}
                await self._browser.send("Fetch.fulfillRequest", request | empty)

    def _allows(self, paused: dict[str, Any]) -> bool:
        url, frame = paused["request"]["url"], paused["frameId"]
        if frame in self._windows:
            self._window_urls[frame] = url
            if url not in self._build:
                self._refuse_window(frame, url)
        elif frame != self._main:
            return True  # an embedded frame
        elif not self._landed:
            self._build.heading_for(url)
            return True
        elif url not in self._build:
            self._recorder.refusal(url, "redirect" if "redirectedRequestId" in paused else "page")
        return url in self._build

    def _refuse_window(self, window: str, url: str) -> None:
        if not self._windows[window].is_set():  # one popup can be reported twice
            self._windows[window].set()
            self._recorder.refusal(url, "window")

    def _on_opening(self, opening: dict[str, Any]) -> None:
        """A window for `mailto:` and the like makes no request that could be refused."""
        url = opening["url"]
        if not origin_of(url) and not url.startswith(("about:", "javascript:")):
            self._refused_unopened += 1
            self._recorder.refusal(url, "window")

    def _on_target(self, created: dict[str, Any]) -> None:
        window = created["targetInfo"]["targetId"]
        if created["targetInfo"]["type"] == "page" and window not in (self._main, *self._windows):
            self._windows[window] = asyncio.Event()
            self._begin(self._close_window(window))

    async def _close_window(self, window: str) -> None:
        try:
            await asyncio.wait_for(self._windows[window].wait(), _WINDOW_GRACE_S)
        except TimeoutError:
            if self._refused_unopened and window not in self._window_urls:
                self._refused_unopened -= 1
            else:
                url = without_query(self._window_urls.get(window, "a page"))
                self._recorder.undone(f"The game opened {url} in another window, now closed.")
        with suppress(Error):
            await self._browser.send("Target.closeTarget", {"targetId": window})

    def _on_report(self, source: dict[str, Any], kind: object = None, url: object = None) -> None:
        """From the script in the page. The page can forge it, so it decides nothing."""
        if kind == "download":
            self._recorder.undone(DOWNLOAD)
        elif kind == "close" and source["page"] == self._page:
            self._recorder.undone("The game tried to close its window, which was kept open.")
        elif kind == "exit" and isinstance(url, str) and url not in self._build:
            if source["page"] == self._page:
                self._recorder.refusal(url, "page")
            elif self._windows:
                self._refuse_window(next(reversed(self._windows)), url)

    def _on_landing(self, frame: Frame) -> None:
        url = frame.url
        if frame != self._page.main_frame or url.startswith("chrome-error:"):
            return
        if not self._landed and origin_of(url):
            self._landed = True
            self._build.admit(url)
        if url in self._build:
            self.home = url
        elif self._landed:
            self._recorder.refusal(url, "page")
            self._begin(self._go_home())

    async def _go_home(self) -> None:
        self._recorder.note("driver", "The page left the build, so the game was loaded again.")
        with suppress(Error):
            await self._page.goto(self.home)
            await self.forget_history()

    def _begin(self, cleanup: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(cleanup)
        self.cleanups.add(task)
        task.add_done_callback(self.cleanups.discard)
