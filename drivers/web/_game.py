"""A web game that is open in a browser of its own."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import urljoin

from playwright.async_api import Error

from runtally.drivers.builds import BuildOrigins, Target
from runtally.drivers.games import ActionResult, Fault, GameContext, Screen
from runtally.drivers.web._attempt import Attempt
from runtally.drivers.web._health import Health
from runtally.drivers.web._launch import launch, offline_switches
from runtally.drivers.web._locate import is_password
from runtally.drivers.web._outline import Outline
from runtally.drivers.web._page_state import PageState, read_state
from runtally.drivers.web._recorder import Recorder
from runtally.drivers.web._server import serve
from runtally.drivers.web._tab import Tab, recording
from runtally.journal import Journal, RuntallyError
from runtally.journal.events import Action, DriverFault, GameFault, Type

T = TypeVar("T")

_MAX_DETAILS = 5
_MIN_LETTERS = 40
_MAX_CANVAS_SHARE = 0.1
_JPEG_QUALITY = 70
_TRIES = 4
_NOT_ON_A_PHONE = {"key", "right", "wheel"}


class WebGame:
    def __init__(self, tab: Tab, run: GameContext, health: Health) -> None:
        self._tab, self._run, self._health = tab, run, health

    async def observe(self) -> Screen:
        await self._check()
        try:
            return await self._tab.watchdog.watch(_read_screen(self._tab, self._run))
        finally:
            await self._tab.recorder.flush()

    async def is_secret(self, action: Action) -> bool | None:
        await self._check()
        if not isinstance(action, Type):
            return False
        with suppress(Error, RuntallyError):
            return await self._tab.watchdog.watch(is_password(self._tab.page, action))
        return None

    async def act(self, action: Action) -> ActionResult:
        recorder = self._tab.recorder
        recorder.details.clear()
        coverage = self._tab.coverage
        blocks = coverage.blocks
        coverage.lately.ran.clear()
        attempt = Attempt(self._tab, action, self._run.burst_deadline())
        fault = await self._try(attempt)
        details = [str(fault)] if fault else []
        detail = " ".join([*details, *recorder.details][:_MAX_DETAILS])
        await recorder.flush()
        node, spot = attempt.node, attempt.spot
        return ActionResult(
            changed=attempt.changed,
            again=attempt.again,
            label=(node.label or None) if node else None,
            role=node.role if node and node.is_control else None,
            x=spot.x if spot else None,
            y=spot.y if spot else None,
            fault=fault.kind if fault else None,
            detail=self._tab.build.portable(detail) or None,
            new_code_blocks=coverage.blocks - blocks,
            code_run_chars=coverage.lately.characters,
            excused=bool(fault and fault.excused),
        )

    async def _check(self) -> None:
        await self._tab.recorder.flush()
        if self._tab.watchdog.ending:
            raise self._tab.watchdog.ending

    async def _try(self, attempt: Attempt) -> Fault | None:
        watchdog = self._tab.watchdog
        hangs, fault = watchdog.hangs, None
        try:
            await watchdog.watch(self._play(attempt))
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

    async def _play(self, attempt: Attempt) -> None:
        try:
            await attempt.run()
        except Fault:
            await self._health.check()
            raise
        await self._health.check()


@asynccontextmanager
async def open_game(target: Target, browser: str, run: GameContext) -> AsyncIterator[WebGame]:
    """Load the game. The browser is gone afterwards, whatever happens."""
    journal, append, offline = run.journal, run.append, run.offline
    stack = AsyncExitStack()
    try:
        origin = stack.enter_context(serve(target.files, target.url)) if target.files else ""
        build = BuildOrigins(origin + target.url, served=bool(origin))
        recorder = Recorder(append, build, journal.scrub)
        switches = await stack.enter_async_context(offline_switches(build)) if offline else []
        launching = stack.enter_async_context(launch(browser, switches, run.setup, append))
        context, folder = await _run_even_if_cancelled(launching)
        try:
            page = context.pages[0]
            cdp = await context.new_cdp_session(page)
            tab = Tab(page, cdp, build, recorder, run.setup, offline=offline)
            stack.push_async_callback(tab.stop)
            if run.record_video:
                await stack.enter_async_context(recording(tab, folder / "run.mp4", journal))
            await tab.open()
            health = Health(tab, journal.scrub, offline=offline)
            await tab.watchdog.watch(health.check())
        except Error as error:
            message = "The browser failed while it opened the game; play again."
            raise RuntallyError(message, code="browser_failed") from error
        yield WebGame(tab, run, health)
    finally:
        await _run_even_if_cancelled(stack.aclose())


async def _run_even_if_cancelled(work: Coroutine[Any, Any, T]) -> T:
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


async def _read_screen(tab: Tab, run: GameContext) -> Screen:
    for _ in range(_TRIES):
        with suppress(Error):  # a navigation can take the document away mid-call
            await tab.settle()
            return await _read_once(tab, run.journal, needs_images=run.needs_images)
        await asyncio.sleep(0.1)
    tab.recorder.note("driver", "The page could not be read.")
    return Screen(run.journal.scrub(tab.page.url), "", "(The page could not be read.)", (), "")


async def _read_once(tab: Tab, journal: Journal, *, needs_images: bool) -> Screen:
    snapshot, seen, title, png = await asyncio.gather(
        tab.page.aria_snapshot(mode="ai", boxes=True),
        read_state(tab.page),
        tab.page.title(),
        tab.capture(format="png"),
    )
    for password in seen.passwords:
        journal.add_secret(password.value, in_names=False)
    outline = Outline(snapshot, seen)
    text, cut = outline.text(journal.scrub)
    pictured = needs_images and (cut or _text_is_too_little(seen))
    jpeg = await tab.capture(format="jpeg", quality=_JPEG_QUALITY) if pictured else None
    controls = outline.controls(partial(_leaves, tab))
    inputs = seen.inputs - _NOT_ON_A_PHONE if tab.setup.device == "phone" else seen.inputs
    return Screen(
        url=journal.scrub(tab.page.url),
        title=journal.scrub(title)[:200],
        text=text,
        controls=tuple(replace(c, name=journal.scrub(c.name)) for c in controls),
        fingerprint=seen.digest,
        image=jpeg,
        canvases=tuple(seen.canvases),
        frame=png,
        inputs=frozenset(inputs),
        surfaces=tuple(seen.surfaces),
        functions=tab.coverage.functions,
        functions_run=tab.coverage.functions_run,
    )


def _leaves(tab: Tab, link: str) -> bool:
    try:
        return not link.startswith("javascript:") and urljoin(tab.page.url, link) not in tab.build
    except ValueError:
        return True


def _text_is_too_little(seen: PageState) -> bool:
    drawn = sum(width * height for _, _, width, height in seen.canvases)
    return seen.letters < _MIN_LETTERS or drawn >= _MAX_CANVAS_SHARE * seen.size[0] * seen.size[1]
