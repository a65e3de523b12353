"""A game that is open in a terminal of its own."""

import fcntl
import hashlib
import re
import struct
import termios
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from PIL.Image import Image

from runtally.drivers.games import Control, Fault, GameContext, InputKind, Screen
from runtally.drivers.native import Aim, NativeGame
from runtally.drivers.terminal._emulator import Emulator
from runtally.drivers.terminal._picture import HEIGHT, WIDTH, draw
from runtally.journal.events import Type

_REPEAT_MS = 40  # between the repeats of a held key
_ECHO_S = 0.1  # What is printed sooner may be the terminal's echo, and not the program's answer.
_PROBE_S = 2
_LOCAL_FLAGS = 3
# As in (y/n), [open], 'look' or a menu's "1. Start".
_OFFERED = re.compile(r"[(\[/|'\"-](\w{1,12})(?=[)\]/|'\"-])|^ *(\w)[.):] ", re.MULTILINE)
_MAX_OFFERS = 12


class TerminalGame(NativeGame):
    logs = False
    never_drew = "printed nothing"

    def __init__(self, command: Sequence[str], context: GameContext, folder: Path) -> None:
        super().__init__(command, context, folder)
        self.environ["TERM"] = "xterm-256color"
        self.terminal_size = context.setup.width // WIDTH, context.setup.height // HEIGHT
        self._polls = False  # It is always busy, even while it waits for a key.

    async def start(self) -> None:
        await self.close()
        self._screen = Emulator(*self.terminal_size, lambda reply: self.program.write(reply))
        await super().start()

    def on_output(self, text: str) -> None:
        super().on_output(text)
        self._screen.feed(text)

    def picture(self) -> Image:
        return draw(self._screen)

    def has_drawn(self) -> bool:
        blank = self._screen.default_char
        return any(cell != blank for row in self._screen.buffer.values() for cell in row.values())

    async def look(self) -> Screen:
        screen = self._screen
        cells = [[screen.buffer[y][x] for x in range(screen.columns)] for y in range(screen.lines)]
        cursor = None if screen.cursor.hidden else (screen.cursor.x, screen.cursor.y)
        # Colour, or the cursor alone, may be all that shows which item of a menu is chosen.
        fingerprint = hashlib.sha256(repr((cells, cursor)).encode()).hexdigest()
        inputs = self._inputs()
        text = "\n".join(screen.rows()).rstrip()
        return Screen(
            url="",
            title=screen.title,
            text=text,
            controls=_prompt(text) if "line" in inputs and self.program.status is None else (),
            fingerprint=fingerprint,
            inputs=inputs,
        )

    def wants_password(self, action: Type) -> bool:
        return self._is_set(termios.ICANON) and not self._is_set(termios.ECHO)

    async def press(self, keys: list[str], ms: int) -> None:
        """A terminal knows no held key, so it repeats one, for as long as the game keeps up."""
        until = monotonic() + ms / 1000
        for _ in range(max(ms // _REPEAT_MS, 1)):
            await self._send(self._screen.typed(keys))
            if monotonic() >= until:
                break

    async def give(self, action: Any, aim: Aim) -> None:
        if not isinstance(action, Type):
            raise Fault("invalid", "A terminal game has no mouse; use key or type.")
        aim.again = Type(text=action.text)
        for line in action.text.removesuffix("\n").split("\n"):
            await self._send(f"{line}\r")

    def ask(self) -> Callable[[], bool]:
        """It has answered once it waits for more input, or prints."""
        asked, probed = monotonic(), False

        def answered() -> bool:
            nonlocal probed
            if self._has_spoken(asked):
                return True
            if self._unread():
                return False
            if not self.program.is_busy():
                return True
            if self._is_set(termios.ICANON):
                return False
            # An endless loop looks like a game that polls for keys, until it is sent one.
            self._polls |= probed
            if not self._polls and monotonic() - asked > _PROBE_S:
                self.program.write("\0")
                probed = True
            return self._polls

        return answered

    async def _send(self, text: str) -> None:
        """No faster than the game reads, so that keys do not pile up."""
        self.program.write(text)
        sent = monotonic()
        await self.pause(_REPEAT_MS)
        await self.until(lambda: not self._unread() or self._has_spoken(sent))

    def _has_spoken(self, since: float) -> bool:
        return self.program.spoke_at > since + _ECHO_S

    def _unread(self) -> int:
        waiting = fcntl.ioctl(self.program.terminal, termios.FIONREAD, bytes(4))
        return int(struct.unpack("i", waiting)[0])

    def _is_set(self, flag: int) -> bool:
        return bool(termios.tcgetattr(self.program.terminal)[_LOCAL_FLAGS] & flag)

    def _inputs(self) -> frozenset[InputKind]:
        """A line editor takes single keys too, but keeps its cursor on the last line."""
        screen = self._screen
        if self.program.status is not None:
            return frozenset(("key", "line"))
        if self._is_set(termios.ICANON):
            return frozenset(("line",))
        below = any(screen.rows()[screen.cursor.y + 1 :])
        edits = not (screen.is_full_screen or screen.cursor.hidden or below)
        return frozenset(("key", "line") if edits else ("key",))


def _prompt(screen: str) -> tuple[Control, ...]:
    """A field for any line, and a choice for each answer that the screen offers."""
    words = [*dict.fromkeys(map("".join, _OFFERED.findall(screen)))][-_MAX_OFFERS:]
    nowhere = (0, 0, 0, 0)
    choices = (Control("line", "combobox", word, nowhere, options=(word,)) for word in words)
    return *choices, Control("line", "textbox", "", nowhere)
