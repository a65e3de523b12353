"""An xterm in memory: pyte's terminal, with what xterm's terminfo entry uses besides."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyte

from runtally.drivers.games import MODIFIERS

_CURSOR_KEYS, _OTHER_SCREEN = 1, {47, 1047, 1049}
_SEQUENCE = re.compile(r"(?=\x1b[^\\])")
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|[P_][^\x1b]{0,4096}\x1b?)?\Z")
# pyte would print the end of these, or take them for others.
_UNKNOWN = re.compile(
    r"\x1b\[([<=>][0-?]*|[0-?]*[ -/]+|[\d;]*:[0-?]*)[@-~]|\x1b\[\?[0-?]*[m-~]"
    r"|\x1b[P_][^\x1b]*\x1b\\"
)
_CURSOR = {"ArrowUp": "A", "ArrowDown": "B", "ArrowRight": "C", "ArrowLeft": "D"}
_CURSOR |= {"Home": "H", "End": "F"}
_NUMBERED = {"Insert": 2, "Delete": 3, "PageUp": 5, "PageDown": 6}
_NUMBERED |= {f"F{n}": code for n, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}
_KEYS = {
    "Enter": "\r",
    "Tab": "\t",
    "Escape": "\x1b",
    "Backspace": "\x7f",
    **{f"F{n}": f"\x1bO{letter}" for n, letter in enumerate("PQRS", 1)},
    **{name: f"\x1b[{code}~" for name, code in _NUMBERED.items()},
}


class _Stream(pyte.Stream):
    csi = pyte.Stream.csi | {"b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.Stream.events | {"repeat", "scroll_up", "scroll_down"}


class Emulator(pyte.Screen):
    """`answer` takes the terminal's replies, as when a program asks where the cursor is."""

    def __init__(self, columns: int, rows: int, answer: Callable[[str], None]) -> None:
        super().__init__(columns, rows)
        self._answer = answer
        self._last = self._unfinished = ""
        self._main: dict[int, Any] | None = None
        self._stream = _Stream(self)
        self._stream.use_utf8 = False  # The text is decoded already, and curses draws lines so.

    @property
    def is_full_screen(self) -> bool:
        return self._main is not None

    def rows(self) -> list[str]:
        cells = range(self.columns)
        return ["".join(self.buffer[y][x].data for x in cells).rstrip() for y in range(self.lines)]

    def feed(self, text: str) -> None:
        text = self._unfinished + text
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        self._unfinished = text[cut:]
        for piece in _SEQUENCE.split(_UNKNOWN.sub("", text[:cut])):
            with suppress(Exception):  # pyte raises on odd sequences, which a terminal ignores.
                self._stream.feed(piece)

    def typed(self, keys: list[str]) -> str:
        """What the terminal sends for keys that are pressed together."""
        sent = ""
        for key in (key for key in keys if key not in MODIFIERS):
            held = ("Shift" in keys) + 2 * ("Alt" in keys) + 4 * ("Control" in keys)
            if key in _CURSOR:
                plain = "O" if _CURSOR_KEYS << 5 in self.mode else "["
                sent += "\x1b" + (f"[1;{held + 1}" if held else plain) + _CURSOR[key]
                continue
            if "Shift" in keys:
                key = "\x1b[Z" if key == "Tab" else _KEYS.get(key, key.upper())
            if "Control" in keys and len(key) == 1:
                key = chr(ord(key) & 0x1F)
            sent += ("\x1b" if "Alt" in keys else "") + _KEYS.get(key, key)
        return sent

    def write_process_input(self, data: str) -> None:
        self._answer(data)

    def draw(self, data: str) -> None:
        self._last = data[-1:]
        super().draw(data)

    def repeat(self, count: int = 1) -> None:
        self.draw(self._last * (count or 1))

    def scroll_up(self, count: int = 1) -> None:
        self._at_the_top(self.delete_lines, count)

    def scroll_down(self, count: int = 1) -> None:
        self._at_the_top(self.insert_lines, count)

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        if _OTHER_SCREEN & {*modes} and self._main is None:
            self._main = dict(self.buffer)
            self.save_cursor()
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        if _OTHER_SCREEN & {*modes} and self._main is not None:
            self.buffer.clear()
            self.buffer.update(self._main)
            self.restore_cursor()
            self._main = None
        super().reset_mode(*modes, **kwargs)

    def _at_the_top(self, edit: Callable[[int], None], count: int) -> None:
        x, y = self.cursor.x, self.cursor.y
        for row in range(self.lines):  # pyte moves only the rows that it has touched.
            self.buffer[row]
        self.cursor.y = self.margins.top if self.margins else 0
        edit(count)
        self.cursor.x, self.cursor.y = x, y
