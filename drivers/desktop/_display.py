"""A virtual display of a run's own: its picture, its windows, its keyboard and its mouse.

There is no window manager, so this does the little that a game expects of one.
"""

import asyncio
import io
import os
import secrets
import struct
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import Xlib.display
from PIL import Image
from Xlib import XK, X, Xatom
from Xlib.error import ConnectionClosedError, DisplayError, XError
from Xlib.protocol.event import ClientMessage

from runtally.drivers.games import Box
from runtally.drivers.native import helper
from runtally.journal import Append, RuntallyError

_SOCKETS = Path("/tmp/.X11-unix")
# Left to choose, Xvfb takes the socket of a display that it cannot see, as from a container.
_NUMBERS = range(1000, 50_000)
_SWITCHES = ("-nolisten", "tcp", "-nolisten", "local", "-nocursor", "-noreset")
_START_S = 30
_KEYSYMS = {
    **{f"Arrow{way}": way for way in ("Up", "Down", "Left", "Right")},
    **{name: f"{name}_L" for name in ("Alt", "Control", "Shift")},
    **dict.fromkeys(("Enter", "\n"), "Return"),
    "\t": "Tab",
    "Backspace": "BackSpace",
    "Meta": "Super_L",
    "PageDown": "Next",
    "PageUp": "Prior",
}
_UNICODE = 0x1000000  # plus a code point, is its keysym
_STATE, _FULL_SCREEN = "_NET_WM_STATE", "_NET_WM_STATE_FULLSCREEN"
_REMOVE, _TOGGLE = 0, 2
# A window manager would have made these. Godot 3 dies of an X error without the first.
_ATOMS = ("_MOTIF_WM_HINTS", "_NET_WM_BYPASS_COMPOSITOR", _STATE, _FULL_SCREEN)


@dataclass(frozen=True)
class Window:
    handle: Any
    title: str
    box: Box


class Display:
    """`resized` is the size of a window that was too large, and was made to fit."""

    def __init__(self, name: str, size: tuple[int, int], pixels: Path) -> None:
        self.name, self.size, self._pixels = name, size, pixels
        self.resized: tuple[int, int] | None = None
        with redirect_stdout(io.StringIO()):  # Xlib prints about the user's .Xauthority.
            self._x = Xlib.display.Display(name)
        self._x.set_error_handler(lambda *_: None)  # A window may go at any moment.
        self._x.xtest_grab_control(True)  # A game may be held while it has the server to itself.
        self._root = self._x.screen().root
        self._root.change_attributes(event_mask=X.SubstructureNotifyMask)
        self._pings = self._answered = 0
        self._atoms = {name: self._x.get_atom(name) for name in _ATOMS}
        self._windowed: dict[int, Box] = {}  # where each full-screen window was before
        keymap = enumerate(self._x.get_keyboard_mapping(8, 248), 8)
        self._spare_keys = [code for code, symbols in keymap if not any(symbols)]

    def close(self) -> None:
        with suppress(ConnectionClosedError):
            self._x.close()

    def picture(self) -> Image.Image:
        """Xvfb keeps its screen in a file, whose end is the pixels."""
        pixels = self._pixels.read_bytes()
        row_bytes = struct.unpack_from(">I", pixels, 48)[0]
        rows = pixels[-row_bytes * self.size[1] :]
        return Image.frombytes("RGB", self.size, rows, "raw", "BGRX", row_bytes)

    def windows(self) -> list[Window]:
        """Those that show, with the top one last.

        A menu or a tooltip is left out, unless it is all there is: GLFW fills the screen with one.
        """
        found: list[Window] = []
        pop_ups: list[Window] = []
        for handle in self._root.query_tree().children:
            with suppress(XError):
                traits, at = handle.get_attributes(), handle.get_geometry()
                shows = traits.map_state == X.IsViewable and traits.win_class == X.InputOutput
                if shows and min(at.width, at.height) > 1:
                    window = Window(handle, self._title(handle), (at.x, at.y, at.width, at.height))
                    (pop_ups if traits.override_redirect else found).append(window)
        return found or pop_ups

    def arrange(self) -> bool:
        """Bring each window onto the screen, and give the top one the keyboard. Did any move?"""
        self._read_messages()
        windows, moved = self.windows(), False
        for window in windows:
            x, y, width, height = self._wanted(window)
            fits = min(width, self.size[0]), min(height, self.size[1])
            at = max(min(x, self.size[0] - fits[0]), 0), max(min(y, self.size[1] - fits[1]), 0)
            if (*at, *fits) != window.box:
                window.handle.configure(x=at[0], y=at[1], width=fits[0], height=fits[1])
                moved = True
            if fits != (width, height):
                self.resized = width, height
        if windows and self._x.get_input_focus().focus != windows[-1].handle:
            windows[-1].handle.set_input_focus(X.RevertToPointerRoot, X.CurrentTime)
        self._x.sync()
        return moved

    def ping(self) -> Callable[[], bool] | None:
        """Gives a function that says if the top window has answered, or None if it never does."""
        protocols, ping = self._x.get_atom("WM_PROTOCOLS"), self._x.get_atom("_NET_WM_PING")
        try:
            top = self.windows()[-1].handle
            if ping not in top.get_wm_protocols():
                return None
        except (IndexError, XError):
            return None
        self._pings = number = self._pings + 1
        data = 32, [ping, number, top.id, 0, 0]
        top.send_event(ClientMessage(window=top, client_type=protocols, data=data))

        def answered() -> bool:
            gone = all(window.handle != top for window in self.windows())
            self._read_messages()
            return gone or self._answered >= number

        return answered

    def keycodes(self, key: str) -> list[int]:
        """What to hold for a key. A letter that the keyboard lacks is put on a spare key."""
        if len(name := _KEYSYMS.get(key, key)) > 1:
            symbol = XK.string_to_keysym(name)
        else:
            symbol = ord(key) if ord(key) < 256 else _UNICODE + ord(key)
        for code, level in self._x.keysym_to_keycodes(symbol):
            if level < 2:
                return [*(self.keycodes("Shift") if level else ()), code]
        self._spare_keys.append(code := self._spare_keys.pop(0))
        self._x.change_keyboard_mapping(code, [(symbol, symbol)])
        return [code]

    def key(self, code: int, down: bool) -> None:
        self._input(X.KeyPress if down else X.KeyRelease, code)

    def button(self, number: int, down: bool) -> None:
        self._input(X.ButtonPress if down else X.ButtonRelease, number)

    def move(self, x: int, y: int) -> None:
        self._input(X.MotionNotify, x=x, y=y)

    def _input(self, kind: int, detail: int = 0, **place: int) -> None:
        self._x.xtest_fake_input(kind, detail, **place)
        self._x.sync()

    def _read_messages(self) -> None:
        """Answers to pings, and requests to fill the screen or to stop."""
        state, full = self._atoms[_STATE], self._atoms[_FULL_SCREEN]
        self._x.sync()
        while self._x.pending_events():
            if (event := self._x.next_event()).type != X.ClientMessage:
                continue
            what, *details = event.data[1]
            if what == self._x.get_atom("_NET_WM_PING"):
                self._answered = details[0]
            elif event.client_type == state and full in details[:2]:
                stops = what == _REMOVE or (what == _TOGGLE and self._is_full(event.window))
                event.window.change_property(state, Xatom.ATOM, 32, [] if stops else [full])

    def _is_full(self, handle: Any) -> bool:
        with suppress(XError):
            if states := handle.get_full_property(self._atoms[_STATE], Xatom.ATOM):
                return self._atoms[_FULL_SCREEN] in states.value
        return False

    def _wanted(self, window: Window) -> Box:
        if not self._is_full(window.handle):
            return self._windowed.pop(window.handle.id, window.box)
        self._windowed.setdefault(window.handle.id, window.box)
        return 0, 0, *self.size

    def _title(self, handle: Any) -> str:
        for name in ("_NET_WM_NAME", "WM_NAME"):
            found = handle.get_full_property(self._x.get_atom(name), X.AnyPropertyType)
            if found and isinstance(found.value, bytes):
                return found.value.decode(errors="replace")
        return ""


@asynccontextmanager
async def open_display(
    size: tuple[int, int], folder: Path, environ: Mapping[str, str], append: Append
) -> AsyncIterator[Display]:
    while os.path.lexists(socket := _SOCKETS / f"X{(number := secrets.choice(_NUMBERS))}"):
        continue
    command = ["Xvfb", f":{number}", "-screen", "0", "{}x{}x24".format(*size), *_SWITCHES]
    command += ["-fbdir", str(folder), "-displayfd", "1"]
    with open(folder / "display.log", "w+", errors="replace") as log:
        streams = {"stdout": subprocess.PIPE, "stderr": log}
        # Killed outright, it would leave its socket.
        running = helper("display", command, environ, append, streams=streams, graceful=True)
        async with running as server:
            assert server.stdout
            try:
                await asyncio.wait_for(asyncio.to_thread(server.stdout.readline), _START_S)
                socket.chmod(0o700)  # Other users can neither watch nor type.
                display = Display(f":{number}", size, folder / "Xvfb_screen0")
            except (OSError, DisplayError) as error:
                log.seek(0)
                words = " ".join(log.read().split())[-300:]
                message = f"Xvfb did not start. {words}".strip()
                raise RuntallyError(message, code="display_failed") from error
            try:
                yield display
            except ConnectionClosedError as error:
                message = "The display closed during the run; play again."
                raise RuntallyError(message, code="display_failed") from error
            finally:
                display.close()
