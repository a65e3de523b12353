"""A deadline around every call to the page, since most of Playwright's ignore theirs in a hang."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from playwright.async_api import CDPSession, Error, Page

from runtally.drivers.web._recorder import Recorder
from runtally.journal import RuntallyError

T = TypeVar("T")

HANG_S = 5.0
_CALL_S = 45.0
_SLOW_SERVER_S = 20.0
_PING_EVERY_S = 0.5
_MAX_RESCUES = 2  # within one call
_ENDINGS = {
    "crash": "The game's tab crashed; replay the run to see what led to it.",
    "browser_closed": "The browser closed during the run; play again.",
    "hang": "The game stopped responding and could not be freed; replay the run to see where.",
}


class Watchdog:
    """`hangs` counts the hangs so far. `ending` is set once play cannot go on."""

    def __init__(
        self, page: Page, tab: CDPSession, recorder: Recorder, is_navigating: Callable[[], bool]
    ) -> None:
        self.hangs = 0
        self.ending: RuntallyError | None = None
        self._tab = tab  # opened beforehand: a hung page accepts no new connection
        self._recorder = recorder
        self._deadline = 0.0
        self._is_navigating = is_navigating
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        page.on("crash", lambda _: self._end("crash"))
        page.on("close", lambda _: self._end("browser_closed"))

    async def watch(self, call: Coroutine[Any, Any, T]) -> T:
        """Run `call`, freeing the page if it hangs. Raises `ending` if there is one."""
        task = asyncio.create_task(call)
        rescuer = asyncio.create_task(self._rescue())
        try:
            either: list[asyncio.Future[Any]] = [task, self._ended]
            self.progress()
            while not (task.done() or self.ending) and (left_s := self._deadline - monotonic()) > 0:
                await asyncio.wait(either, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                self._end("hang")
            elif isinstance(task.exception(), Error):
                await asyncio.wait([self._ended], timeout=0.5)  # its cause may be reported later
            if self.ending:
                raise self.ending
            return task.result()
        finally:
            task.cancel()
            rescuer.cancel()
            await asyncio.gather(task, rescuer, return_exceptions=True)

    def progress(self) -> None:
        """A long burst is no hang, so the deadline starts again whenever a part of it is done."""
        self._deadline = monotonic() + _CALL_S

    def expect_close(self) -> None:
        """The browser is about to be closed on purpose."""
        self._end("browser_closed")

    async def _rescue(self) -> None:
        for _ in range(_MAX_RESCUES):
            await self._until_hung()
            self.hangs += 1
            text = f"The game stopped responding for more than {HANG_S:g} seconds."
            self._recorder.note("page", text, "major")
            await self._answers("Runtime.terminateExecution")
        await self._until_hung()
        self._end("hang")

    async def _until_hung(self) -> None:
        """A call that is merely slow is no hang, so ask the page itself."""
        waited_s = 0.0
        while True:
            await asyncio.sleep(_PING_EVERY_S)
            if await self._answers("Runtime.evaluate", {"expression": "0"}):
                continue
            if not self._is_navigating():  # Chromium holds all calls while a server is silent
                return
            waited_s += HANG_S
            if waited_s >= _SLOW_SERVER_S:
                self._recorder.note("network", "A page did not arrive, and was given up.", "minor")
                await self._answers("Page.stopLoading")

    async def _answers(self, method: str, params: dict[str, Any] | None = None) -> bool:
        try:
            with suppress(Error):  # an error is an answer too
                await asyncio.wait_for(self._tab.send(method, params), HANG_S)
        except TimeoutError:
            return False
        return True

    def _end(self, code: str) -> None:
        if self.ending:
            return
        self.ending = RuntallyError(_ENDINGS[code], code=code)
        self._ended.set_result(None)
        if code == "crash":
            self._recorder.note("page", "The game's tab crashed.", "blocker")
        elif code == "hang":
            self._recorder.note("page", "The game hung and could not be freed.", "blocker")
