"""Keys and the mouse. Each gesture ends with all let go, even if the game ends in its middle."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from runtally.drivers.games import Point, drag_path
from runtally.journal.events import Click

if TYPE_CHECKING:
    from runtally.drivers.desktop._display import Display

# A game that reads its input once a frame misses anything shorter.
FRAME_MS = 40
_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_UP, _DOWN, _LEFT, _RIGHT = 4, 5, 6, 7  # The wheel turns by buttons.
_NOTCH_PX, _MAX_NOTCHES = 120, 50


class Hands:
    """`pause` lets game time pass between the parts of a gesture."""

    def __init__(self, display: "Display", pause: Callable[[float], Awaitable[None]]) -> None:
        self._display, self._pause = display, pause

    async def press(self, keys: list[str], ms: float) -> None:
        with ExitStack() as held:
            for code in dict.fromkeys(c for key in keys for c in self._display.keycodes(key)):
                self._display.key(code, True)
                held.callback(self._display.key, code, False)
            await self._pause(ms)
        await self._pause(min(ms, FRAME_MS / 2))

    async def type(self, text: str) -> None:
        for letter in text:
            await self.press([letter], FRAME_MS / 4)

    async def click(self, click: Click) -> None:
        for _ in range(click.count):
            with self._holding(_BUTTONS[click.button]):
                await self._pause(click.ms or FRAME_MS)
            await self._pause(FRAME_MS / 2)

    async def drag(self, start: Point, end: Point, ms: int) -> None:
        path = drag_path(start, end, ms)
        with self._holding(_BUTTONS["left"]):
            for x, y in path:
                await self._pause(ms / len(path))
                self._display.move(x, y)
            await self._pause(FRAME_MS)

    async def wheel(self, dx: int, dy: int) -> None:
        for pixels, button in ((dy, _DOWN if dy > 0 else _UP), (dx, _RIGHT if dx > 0 else _LEFT)):
            for _ in range(0, min(abs(pixels), _NOTCH_PX * _MAX_NOTCHES), _NOTCH_PX):
                self._holding(button).close()
        await self._pause(FRAME_MS)

    def _holding(self, button: int) -> ExitStack:
        self._display.button(button, True)
        held = ExitStack()
        held.callback(self._display.button, button, False)
        return held
