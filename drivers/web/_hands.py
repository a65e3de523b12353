"""Keys, the mouse and a finger. Each gesture takes a fixed game time, and ends with all let go."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Literal

from playwright.async_api import Error

from runtally.drivers.games import DRAG_MS, KEY_MS, Pointed, drag_path, key_names, not_a_key
from runtally.drivers.web._locate import Spot
from runtally.drivers.web._tab import Tab
from runtally.journal.events import Click, Key, Wheel

# A game that reads its input once a frame misses anything shorter.
_FRAME_MS = 20


class Hands:
    """`pause` lets game time pass between the parts of a gesture."""

    def __init__(self, tab: Tab, pause: Callable[[float], Awaitable[None]]) -> None:
        self._tab, self._pause = tab, pause
        self._mouse, self._keyboard = tab.page.mouse, tab.page.keyboard

    def touches(self, action: Pointed) -> bool:
        if isinstance(action, Wheel) or (isinstance(action, Click) and action.button != "left"):
            return False
        return action.touch or self._tab.setup.device == "phone"

    async def hover(self, spot: Spot) -> None:
        await self._mouse.move(spot.x, spot.y)
        await self._tab.run(_FRAME_MS)

    async def press(self, key: Key) -> None:
        """Whatever went down comes up again, in reverse, even after an error."""
        async with AsyncExitStack() as held:
            for name in key_names(key.key):
                try:
                    await self._keyboard.down(name)
                except Error as error:
                    if "Unknown key" not in error.message:
                        raise
                    raise not_a_key(name) from error
                held.push_async_callback(self._keyboard.up, name)
            await self._pause(key.ms or KEY_MS)

    async def click(self, spot: Spot, click: Click) -> None:
        """The mouse must be at `spot` already."""
        for count in range(1, click.count + 1):
            if count > 1:
                await self._pause(KEY_MS)
            if self.touches(click):
                await self._touch("touchStart", spot)
                await self._pause(click.ms or _FRAME_MS)
                await self._touch("touchEnd")
            else:
                await self._mouse.down(button=click.button, click_count=count)
                await self._pause(click.ms or _FRAME_MS)
                await self._mouse.up(button=click.button, click_count=count)

    async def drag(self, start: Spot, end: Spot, ms: int | None, *, touch: bool) -> None:
        """The mouse must be at `start` already."""
        ms = DRAG_MS if ms is None else ms
        path = drag_path((start.x, start.y), (end.x, end.y), ms)
        await (self._touch("touchStart", start) if touch else self._mouse.down())
        for x, y in path:
            await self._pause(ms / len(path))
            await (self._touch("touchMove", Spot(x, y)) if touch else self._mouse.move(x, y))
        await self._pause(_FRAME_MS)
        await (self._touch("touchEnd") if touch else self._mouse.up())

    async def wheel(self, dx: int, dy: int) -> None:
        await self._mouse.wheel(dx, dy)
        await self._tab.paint()

    async def _touch(
        self, phase: Literal["touchStart", "touchMove", "touchEnd"], *spots: Spot
    ) -> None:
        points = [{"x": spot.x, "y": spot.y} for spot in spots]
        await self._tab.cdp.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": points})
