"""An open game, to observe and act on. Everything goes to the journal as it happens."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import monotonic
from typing import Any, TypeVar, cast

from msgspec import structs
from playwright.async_api import Error

from runtally.drivers.builds import BuildOrigins, Target
from runtally.drivers.games import Screen
from runtally.drivers.web._aim import Fault, is_password
from runtally.drivers.web._attempt import Attempt
from runtally.drivers.web._browser import find_browser
from runtally.drivers.web._launch import launch, scratch_folder
from runtally.drivers.web._look import look
from runtally.drivers.web._offline_proxy import offline_switches
from runtally.drivers.web._recorder import Recorder
from runtally.drivers.web._server import serve
from runtally.drivers.web._tab import Tab
from runtally.drivers.web._video import recording
from runtally.journal import MARK, Append, Journal, Refused, RuntallyError
from runtally.journal.events import (
    Action,
    ActionEnded,
    ActionStarted,
    DriverFault,
    GameFault,
    ScreenObserved,
    Type,
)

T = TypeVar("T")

_MOST_TOLD = 5


class Game:
    """Made by `open_game`."""

    def __init__(self, tab: Tab, journal: Journal, append: Append, *, hold_clock: bool) -> None:
        self._tab = tab
        self._journal = journal
        self._append = append
        self._hold_clock = hold_clock

    async def observe(self, step: int) -> Screen:
        await self._check()
        try:
            screen, png = await self._tab.watchdog.watch(look(self._tab, self._journal))
        finally:
            await self._tab.recorder.flush()
        frame = await asyncio.to_thread(self._journal.keep_evidence, png, "png") if png else None
        await self._append(
            ScreenObserved(
                step=step, url=screen.url, title=screen.title, text=screen.text, frame=frame
            )
        )
        return screen

    async def act(self, step: int, action: Action, why: str | None = None) -> ActionEnded:
        """A fault or a refusal is in the result. What ends play is raised by the next call."""
        await self._check()
        secret = isinstance(action, Type) and await self._learn_password(action)
        shown = _masked(action) if secret else action
        await self._append(ActionStarted(step=step, action=shown, why=why))
        began, recorder = monotonic(), self._tab.recorder
        recorder.told.clear()
        attempt = Attempt(self._tab, action)
        fault = await self._try(attempt)
        told = [str(fault)] if fault else []
        detail = " ".join([*told, *recorder.told][:_MOST_TOLD])
        await recorder.flush()
        node, spot = attempt.node, attempt.spot
        ended = ActionEnded(
            step=step,
            changed=attempt.changed,
            again=_masked(attempt.again) if secret and attempt.again else attempt.again,
            label=(node.label or None) if node else None,
            role=node.role if node and node.is_control else None,
            x=spot.x if spot else None,
            y=spot.y if spot else None,
            fault=fault.kind if fault else None,
            detail=self._tab.build.portable(detail) or None,
            elapsed_ms=round((monotonic() - began) * 1000),
        )
        return cast(ActionEnded, await self._append(ended))

    async def _check(self) -> None:
        await self._tab.recorder.flush()
        if self._tab.watchdog.ending:
            raise self._tab.watchdog.ending

    async def _learn_password(self, typing: Type) -> bool:
        secret = True  # where the page cannot be asked, keep the text out of this step at least
        with suppress(Error, RuntallyError):
            if secret := await self._tab.watchdog.watch(is_password(self._tab.page, typing)):
                self._journal.add_secret(typing.text)
        return secret

    async def _try(self, attempt: Attempt) -> Fault | None:
        watchdog = self._tab.watchdog
        hangs, fault = watchdog.hangs, None
        try:
            await watchdog.watch(self._with_clock_running(attempt))
        except Fault as error:
            fault = error
        except Error as error:
            reason = error.message.partition("\n")[0].rpartition(": ")[2].rstrip(".")
            fault = Fault("invalid", f"The browser could not do that: {reason}.")
        except RuntallyError as error:
            return Fault(cast(GameFault | DriverFault, error.code), str(error))
        if watchdog.hangs > hangs:
            return Fault("hang", "The game stopped responding, so its script was stopped.")
        return fault

    async def _with_clock_running(self, attempt: Attempt) -> None:
        if not self._hold_clock:
            await attempt.run()
            return
        await self._tab.page.clock.resume()
        try:
            await attempt.run()
        except (Fault, Error):
            await self._tab.pause_clock()
            raise
        await self._tab.pause_clock()


@asynccontextmanager
async def open_game(
    target: Target,
    journal: Journal,
    append: Append,
    *,
    browser: str | None = None,
    offline: bool = False,
    record_video: bool = False,
    hold_clock: bool = False,
) -> AsyncIterator[Game]:
    """Load the game in a browser of its own, which is gone afterwards whatever happens."""
    browser = browser or find_browser()
    if browser is None:
        raise Refused(
            "No browser was found; install Chromium or Chrome, or set RUNTALLY_BROWSER to one.",
            code="no_browser",
        )
    stack = AsyncExitStack()
    try:
        origin = stack.enter_context(serve(target.files)) if target.files else ""
        build = BuildOrigins(origin + target.url, served=bool(origin))
        recorder = Recorder(append, build, journal.scrub)
        switches = await stack.enter_async_context(offline_switches(build)) if offline else []
        folder = await _to_the_end(stack.enter_async_context(scratch_folder(append)))
        context = await _to_the_end(
            stack.enter_async_context(launch(browser, folder, switches, append))
        )
        try:
            page = context.pages[0]
            tab = Tab(page, await context.new_cdp_session(page), build, recorder, offline=offline)
            stack.push_async_callback(tab.stop)
            if record_video:
                await stack.enter_async_context(recording(tab, folder / "run.mp4", journal))
            await tab.open(hold_clock=hold_clock)
        except Error as error:
            message = "The browser failed while it opened the game; play again."
            raise RuntallyError(message, code="browser_failed") from error
        yield Game(tab, journal, append, hold_clock=hold_clock)
    finally:
        await _to_the_end(stack.aclose())


async def _to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Put off cancellation until `work` is done: half a start or half a stop leaves a browser."""
    task = asyncio.create_task(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        await asyncio.gather(task, return_exceptions=True)
        raise cancelled
    return task.result()


def _masked(action: Action) -> Action:
    """Scrubbing alone would leave a very short password."""
    return structs.replace(action, text=MARK) if isinstance(action, Type) else action
