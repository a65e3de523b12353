"""A game that is open on a display of its own."""

import hashlib
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from runtally.drivers.desktop._aiming import at_point, lasting_name, named, within
from runtally.drivers.desktop._hands import FRAME_MS, Hands
from runtally.drivers.games import (
    DIRECTIONS,
    DRAG_MS,
    FIELD_ROLES,
    PATIENCE_MS,
    RETRY_MS,
    SWIPE_MS,
    SWIPE_PX,
    Control,
    Fault,
    Point,
    Pointed,
    Screen,
    middle,
)
from runtally.drivers.native import Aim, NativeGame
from runtally.journal.events import Action, Click, Drag, NoteAdded, Swipe, Type, Wheel

if TYPE_CHECKING:
    from PIL.Image import Image

_BLANK_S = 3
_PRINTED_LINES, _PRINTED_CHARS = 5, 200
_OPENER = '#!/bin/sh\nprintf "%s\\n" "$1" >>"${0%/*}/links"\n'
# So that a toolkit looks for no other display, sound card or bus.
_SETTINGS = {
    "SDL_VIDEODRIVER": "x11",
    "GDK_BACKEND": "x11",
    "QT_QPA_PLATFORM": "xcb",
    "DBUS_SESSION_BUS_ADDRESS": "disabled:",
    "LIBGL_ALWAYS_SOFTWARE": "1",
    "TERM": "dumb",
}


class DesktopGame(NativeGame):
    """A game that knows its controls gives them in `controls`, and their lines in `outline`."""

    never_drew = "opened no window"

    @asynccontextmanager
    async def on_a_display(self) -> AsyncIterator[None]:
        from runtally.drivers.desktop._display import open_display  # Xlib is slow to load.

        size, append = self.context.setup.viewport, self.context.append
        async with open_display(size, self.folder, self.environ, append) as self.display:
            self.environ |= {**_SETTINGS, "DISPLAY": self.display.name}
            self._hands = Hands(self.display, self.pause)
            self._catch_links()
            yield

    def _catch_links(self) -> None:
        """A link opens no browser. It is written down, so that its button does not seem dead."""
        (folder := self.folder / "bin").mkdir()
        (opener := folder / "xdg-open").write_text(_OPENER)
        opener.chmod(0o700)
        self._links = folder / "links"
        self._links.touch()
        self.environ |= {"BROWSER": str(opener), "PATH": f"{folder}:{self.environ['PATH']}"}

    async def state(self, aim: Aim) -> object:
        links = self._links.read_text(errors="replace").splitlines()
        for link in links[-1:]:
            text = f"The game's link to {link.partition('?')[0][:200]} was not opened."
            await self.note(NoteAdded(text=text, source="driver"))
        return await super().state(aim), len(links)

    def controls(self) -> tuple[Control, ...]:
        return ()

    def outline(self) -> list[str]:
        return []

    def picture(self) -> "Image":
        from PIL.ImageDraw import Draw

        picture = self.display.picture()
        if self.program.status is not None:  # Or the replay would show only black.
            place = picture.width / 2, picture.height / 2
            Draw(picture).text(place, "The program has ended.", "gray", anchor="mm", font_size=24)
        return picture

    def has_drawn(self) -> bool:
        return bool(self.display.windows())

    async def come_up(self) -> str | None:
        if why := await super().come_up():
            return why
        for _ in range(_BLANK_S * 1000 // RETRY_MS):
            await self.glance(RETRY_MS)  # Once it has the focus, it may ask to fill the screen.
            if self.picture().getbbox():
                return None
        text = f"The window was still black after {_BLANK_S} seconds. Play went on."
        await self.note(NoteAdded(text=text, source="driver"))
        return None

    async def glance(self, ms: float) -> None:
        self.display.arrange()
        await self.pause(ms)
        if size := self.display.resized:
            text = "A window was made to fit the screen. It asked for --viewport {}x{}."
            await self.note(NoteAdded(text=text.format(*size), source="driver"))

    async def settle(self) -> None:
        await super().settle()
        if self.display.arrange():  # It must draw again.
            await super().settle()

    async def look(self) -> Screen:
        windows = self.display.windows()
        lines = [
            "- window {} [ref=window] [box={},{},{},{}]".format(_quoted(window.title), *window.box)
            for window in windows
        ]
        lines += self.outline()
        seen = hashlib.sha256(repr(lines).encode() + self.picture().tobytes())
        printed = self.output.lines()[-_PRINTED_LINES:]
        lines += [f"- printed: {line[:_PRINTED_CHARS]}" for line in printed]
        boxes = (within(window.box, self.display.size) for window in windows)
        return Screen(
            url="",
            title=windows[-1].title if windows else "",
            text="\n".join(lines),
            controls=self.controls(),
            fingerprint=seen.hexdigest(),
            canvases=tuple(filter(None, boxes)) or ((0, 0, *self.display.size),),
        )

    async def shown(self) -> str:
        """Without the outline's marks, whose numbers are not the game's."""
        return re.sub(r"^ *- \w+:?| \[[^]]*\]|\\n", " ", await super().shown(), flags=re.MULTILINE)

    def ask(self) -> Callable[[], bool]:
        """A window that takes no ping is alive unless it computes without a pause."""
        naps = self.program.naps()
        pinged = self.display.ping()
        return pinged or (lambda: not self.program.is_busy() or self.program.naps() != naps)

    async def press(self, keys: list[str], ms: int) -> None:
        await self._hands.press(keys, ms)

    async def prepare(self, action: Action, aim: Aim) -> None:
        self.display.arrange()
        if isinstance(action, Type) and action.ref == "window":
            aim.again = Type(text=action.text)
        elif isinstance(action, Pointed | Type) and (action.ref or action.target):
            aim.x, aim.y = middle((await self._reach(action, aim)).box)
        elif isinstance(action, Pointed):
            aim.x, aim.y = self._start_of(action)
            if isinstance(action, Click) and (under := at_point(self.controls(), aim.x, aim.y)):
                aim.label, aim.role = under.name, None if under.disabled else under.role
        if aim.x is not None and aim.y is not None:
            self.display.move(aim.x, aim.y)
            await self.glance(FRAME_MS * 2)

    async def give(self, action: Any, aim: Aim) -> None:
        if isinstance(action, Type):
            if aim.label:
                await self._hands.click(Click())
                await self._hands.press(["Control", "a"], FRAME_MS)
                await self._hands.press(["Backspace"], FRAME_MS)
            await self._hands.type(action.text)
            return
        if aim.x is None or aim.y is None:
            aim.x, aim.y = self._start_of(action)
            self.display.move(aim.x, aim.y)
            await self.pause(FRAME_MS / 2)
        start = aim.x, aim.y
        match action:
            case Click():
                await self._hands.click(action)
            case Drag(to=to, ms=ms):
                end = middle(named(self.controls(), None, to).box) if to else None
                end = end or self._on_screen(action.to_x, action.to_y)
                await self._hands.drag(start, end, DRAG_MS if ms is None else ms)
            case Swipe(direction=direction):
                dx, dy = DIRECTIONS[direction]
                end = max(aim.x + dx * SWIPE_PX, 0), max(aim.y + dy * SWIPE_PX, 0)
                await self._hands.drag(start, end, SWIPE_MS)
            case Wheel(dx=dx, dy=dy):
                await self._hands.wheel(dx, dy)

    async def _reach(self, action: Pointed | Type, aim: Aim) -> Control:
        """With patience for a control that is still on its way in."""
        for _ in range(PATIENCE_MS // RETRY_MS):
            try:
                return self._usable(action, aim)
            except Fault as fault:
                if fault.kind not in ("not_found", "covered"):
                    raise
            await self.glance(RETRY_MS)
        return self._usable(action, aim)

    def _usable(self, action: Pointed | Type, aim: Aim) -> Control:
        controls = self.controls()
        if isinstance(action, Type):
            controls = tuple(control for control in controls if control.role in FIELD_ROLES)
        control = named(controls, action.ref, action.target)
        aim.label, aim.role = control.name, control.role
        aim.again = replace(action, ref=None, target=lasting_name(controls, control))
        if control.covered:
            raise Fault("covered", f'"{control.name}" is covered by something else.')
        if control.disabled:
            raise Fault("disabled", f'"{control.name}" is disabled.')
        if not isinstance(action, Type) and re.search(r"\d", control.name):  # It may be a score.
            x, y = middle(control.box)
            aim.again = replace(action, ref=None, target=None, x=x, y=y)
        return control

    def _start_of(self, action: Pointed) -> Point:
        if action.x is action.y is None:
            return self.display.size[0] // 2, self.display.size[1] // 2
        return self._on_screen(action.x, action.y)

    def _on_screen(self, x: int | None, y: int | None) -> Point:
        width, height = self.display.size
        if x is None or y is None or x >= width or y >= height:
            raise Fault("invalid", f"{x}, {y} is outside the {width}x{height} screen.")
        return x, y


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
