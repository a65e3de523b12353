"""Doing one action, and finding out whether it changed anything."""

import asyncio
import re
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from time import monotonic
from urllib.parse import urljoin, urlsplit

from playwright.async_api import ElementHandle, Error, Keyboard

from runtally.drivers.builds import without_query
from runtally.drivers.games import FIELD_ROLES
from runtally.drivers.web import _locate
from runtally.drivers.web._locate import Fault, Spot, click_point, describe, read_outline
from runtally.drivers.web._outline import Node, Outline
from runtally.drivers.web._page_state import PageState, read_state
from runtally.drivers.web._tab import Tab
from runtally.journal.events import Action, Click, Key, Navigate, Type, Wait

_FRAME_S = 0.04
_RECHECK_S = 0.35
_ANIMATION_S = 0.4
_REQUESTS_S = 3.0
_PATIENCE_S = 1.0  # for a control that is still fading in, or an overlay that is fading out
_TRANSIENT_FAULTS = ("not_found", "hidden", "covered")
_MAX_CHASES = 10
_MAX_KEYSTROKES = 200
_FIELD_KIND = """element =>
  element.localName === 'select' ? 'select'
  : element.isContentEditable ? 'text'
  : !element.matches('input,textarea') || element.readOnly ? null
  : /^(button|checkbox|file|image|radio|reset|submit)$/.test(element.type) ? null
  : /^(color|date.*|month|range|time|week)$/.test(element.type) ? 'value' : 'text'"""
_TAP_MS = 40  # a game that reads the keyboard once a frame misses a shorter press
_ARROWS = ("ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight")
_NAMED = (
    *_ARROWS,
    *("Alt", "Backspace", "Control", "Delete", "End", "Enter", "Escape", "Home", "Meta"),
    *("PageDown", "PageUp", "Shift", "Space", "Tab"),
)
_SPELLINGS = {
    **{name.lower(): name for name in _NAMED},
    **{name.removeprefix("Arrow").lower(): name for name in _ARROWS},
    "cmd": "Meta",
    "ctrl": "Control",
    "esc": "Escape",
    "return": "Enter",
}


class Attempt:
    """Its attributes are filled in as they are learnt, so they are there after a `Fault` too."""

    def __init__(self, tab: Tab, action: Action) -> None:
        self.changed = False
        self.again: Action | None = None if getattr(action, "ref", None) else action
        self.node: Node | None = None
        self.spot: Spot | None = None
        self._tab = tab
        self._page = tab.page
        self._action = action

    async def run(self) -> None:
        match self._action:
            case Click():
                await self._click(self._action)
            case Type():
                await self._type(self._action)
            case Key(key=key, ms=ms):
                await self._snapshot_before()
                await _press(self._page.keyboard, key, ms)
            case Wait(ms=ms):
                await self._snapshot_before()
                await asyncio.sleep(ms / 1000)
            case Navigate(url=url):
                if not await self._navigate(url):
                    return
        await self._detect_change()
        refused = self._tab.recorder.refusals > self._refusals
        if refused and self.node and self.node.role == "link":
            self.changed = False  # whatever moved meanwhile was not the link's doing

    async def _click(self, click: Click) -> None:
        by_point = not (click.ref or click.target)
        spot = _locate.spot_at(click.x, click.y) if by_point else await self._reach(click)
        spot = self.spot = await self._hover(spot)
        if by_point:
            self.node = await _locate.under_mouse(self._page, await read_outline(self._page), spot)
        await self._snapshot_before()
        await self._page.mouse.click(spot.x, spot.y, delay=20)
        if by_point and self.node and "disabled" in self.node.marks:
            raise Fault("disabled", f"{describe(self.node)} is disabled.")

    async def _hover(self, spot: Spot) -> Spot:
        """First, since what hovering does is not the click's doing. Follows a moving control."""
        for chases_left in reversed(range(_MAX_CHASES)):
            await self._page.mouse.move(spot.x, spot.y)
            await asyncio.sleep(_FRAME_S)
            now = await click_point(self._page, self.node) if self.node and chases_left else spot
            if abs(now.x - spot.x) + abs(now.y - spot.y) <= 2:
                break
            spot = now
        return spot

    async def _type(self, typing: Type) -> None:
        if typing.ref or typing.target:
            self.spot = await self._reach(typing)
        await self._snapshot_before()
        if self.node and not await self._prepare_field(self.node, typing.text):
            return
        keyboard = self._page.keyboard
        if len(typing.text) > _MAX_KEYSTROKES:
            await keyboard.insert_text(typing.text)
        else:
            await keyboard.type(typing.text)

    async def _prepare_field(self, node: Node, text: str) -> bool:
        """Empty and focus a field that takes keystrokes, and say so. Set any other kind."""
        if not node.ref:
            raise Fault("invalid", f"{describe(node)} is not a field.")
        async with _locate.element_of(self._page, node) as field:
            kind = await field.evaluate(_FIELD_KIND)
            if not kind and node.role not in FIELD_ROLES:  # the controller's slip, not the game's
                raise Fault("invalid", f"{describe(node)} is not a field.")
            if not kind:
                raise Fault("not_editable", f"{describe(node)} cannot be typed into.")
            if kind == "select":
                await _choose(field, node, text)
            else:
                await field.fill(text if kind == "value" else "", force=True)
        return bool(kind == "text")

    async def _reach(self, action: Click | Type) -> Spot:
        deadline = monotonic() + _PATIENCE_S
        while True:
            try:
                outline = await read_outline(self._page)
                self.node = await _locate.find(self._page, outline, action)
                self.again = _again(action, outline, self.node, None)
                spot = await click_point(self._page, self.node)
                self.again = _again(action, outline, self.node, spot)
                return spot
            except Fault as fault:
                if fault.kind not in _TRANSIENT_FAULTS or monotonic() > deadline:
                    raise
            await asyncio.sleep(0.2)

    async def _navigate(self, written: str) -> bool:
        """False where it was refused before it began."""
        build = self._tab.build
        try:
            url = urljoin(self._tab.containment.home, written.strip())
        except ValueError as error:
            raise Fault("invalid", "That is not a valid URL.") from error
        if url not in build:
            self._tab.recorder.refusal(url, "navigate")
            return False
        if urlsplit(url).netloc in written:
            self.again = Navigate(url=build.portable(url))
        if url == without_query(build.url):
            url = build.url  # the journal keeps no query, and the game may need its own
        await self._snapshot_before()
        with suppress(Error):  # a refused redirect or a failed load is journalled by its listener
            await self._page.goto(url, wait_until="commit")
        return True

    async def _snapshot_before(self) -> None:
        self._before = (await read_state(self._page)).digest
        self._responses = self._tab.recorder.responses
        self._refusals = self._tab.recorder.refusals
        self._older_requests = set(self._tab.listeners.requests)

    async def _detect_change(self) -> None:
        await asyncio.sleep(_FRAME_S)
        await self._compare()
        if not self.changed and not isinstance(self._action, Wait):
            await asyncio.sleep(_RECHECK_S)
            await _until(lambda: self._tab.listeners.requests <= self._older_requests, _REQUESTS_S)
            await self._compare()

    async def _compare(self) -> None:
        await self._tab.settle()
        seen = await read_state(self._page)
        self.changed = seen.digest != self._before
        self.changed |= self._tab.recorder.responses != self._responses
        if self.changed:
            await self._let_it_finish(seen)

    async def _let_it_finish(self, seen: PageState) -> None:
        """So that the next screen shows the result. A canvas may never stand still."""
        deadline = monotonic() + _ANIMATION_S
        earlier = self._before
        while seen.moving or (seen.digest != earlier and not seen.canvases):
            if monotonic() > deadline:
                return
            await asyncio.sleep(_FRAME_S)
            earlier, seen = seen.digest, await read_state(self._page)


def _again(action: Click | Type, outline: Outline, node: Node, spot: Spot | None) -> Action | None:
    name, numbered = _locate.stable_name(outline, node, fields=isinstance(action, Type))
    if isinstance(action, Type):
        return Type(target=name, text=action.text) if name else None
    # A point that took scrolling to reach is somewhere else in a fresh run.
    if spot and numbered and not (spot.scrolled and name):
        return Click(x=spot.x, y=spot.y)
    return Click(target=name) if name else None


async def _choose(field: ElementHandle, node: Node, text: str) -> None:
    options = [child.name for child in node.children if child.role == "option"]
    chosen = next((option for option in options if option.casefold() == text.casefold()), None)
    if chosen is None:
        raise Fault("invalid", f"{describe(node)} offers only: {', '.join(options[:20])}.")
    await field.select_option(label=chosen)


async def _until(done: Callable[[], bool], timeout_s: float) -> None:
    deadline = monotonic() + timeout_s
    while not done() and monotonic() < deadline:
        await asyncio.sleep(_FRAME_S)


async def _press(keyboard: Keyboard, chord: str, ms: int | None) -> None:
    """Whatever went down comes up again, in reverse, even after an error."""
    async with AsyncExitStack() as held:
        for written in re.split(r"(?<=[^+])\+", chord):
            key = _SPELLINGS.get(written.strip().lower(), written.strip() or written)
            try:
                await keyboard.down(key)
            except Error as error:
                if "Unknown key" not in error.message:
                    raise
                hint = "use a name such as a, Space, Enter or Shift+ArrowUp"
                raise Fault("invalid", f'"{written}" is not a key; {hint}.') from error
            held.push_async_callback(keyboard.up, key)
        await asyncio.sleep((ms or _TAP_MS) / 1000)
