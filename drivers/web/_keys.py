"""Pressing a key or a chord."""

import asyncio
import re
from contextlib import AsyncExitStack

from playwright.async_api import Error, Keyboard

from runtally.drivers.web._locate import Fault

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


async def press(keyboard: Keyboard, chord: str, ms: int | None) -> None:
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
