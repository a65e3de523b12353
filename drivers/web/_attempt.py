"""Doing one action: aiming it, playing it, and putting it in a form that can be replayed."""

from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from msgspec.structs import replace
from playwright.async_api import ElementHandle, Error

from runtally.drivers.builds import without_query
from runtally.drivers.games import (
    DIRECTIONS,
    FIELD_ROLES,
    PATIENCE_MS,
    RETRY_MS,
    SWIPE_MS,
    SWIPE_PX,
    Fault,
    Pointed,
    inputs_until,
    middle,
    replayable,
    why_unmet,
)
from runtally.drivers.web import _locate
from runtally.drivers.web._effect import Effect
from runtally.drivers.web._hands import Hands
from runtally.drivers.web._locate import (
    Aimed,
    Spot,
    click_point,
    describe,
    read_outline,
    spot_at,
)
from runtally.drivers.web._outline import Node, Outline
from runtally.drivers.web._scripts import ask, inner_frames, size_of
from runtally.drivers.web._tab import Tab
from runtally.journal.events import (
    Action,
    Burst,
    Click,
    Drag,
    Expect,
    Key,
    Navigate,
    Swipe,
    Type,
    Wait,
    Wheel,
)

_TRANSIENT_FAULTS = ("not_found", "hidden", "covered")
_MAX_CHASES = 10
_MAX_KEYSTROKES = 200
_FIELD_KIND = """
  element.localName === 'select' ? 'select'
  : element.isContentEditable ? 'text'
  : !element.matches('input,textarea') || element.readOnly ? null
  : /^(button|checkbox|file|image|radio|reset|submit)$/.test(element.type) ? null
  : /^(color|date.*|month|range|time|week)$/.test(element.type) ? 'value' : 'text'"""


class Attempt:
    """Its attributes are filled in as they are learnt, so they are there after a `Fault` too."""

    def __init__(self, tab: Tab, action: Action, deadline: float) -> None:
        self.changed = False
        self.again = replayable(action)
        self.node: Node | None = None
        self.spot: Spot | None = None
        self._tab = tab
        self._page = tab.page
        self._action = action
        self._deadline = deadline
        self._effect = Effect(tab)
        self._hands = Hands(tab, self._effect.pause)

    async def run(self) -> None:
        refusals = self._tab.recorder.refusals
        match action := self._action:
            case Expect():
                await self._expect(action)
                return
            case Wait(ms=ms):
                await self._effect.begin(own_motion=True)
                await self._tab.run(ms)
            case Navigate(url=url):
                if not await self._navigate(url):
                    return
                await self._tab.settle()
                await self._tab.let_start()
            case _:
                await self._give(action)
                await self._effect.settle()
        self.changed = await self._effect.changed()
        if self._tab.recorder.refusals > refusals and self.node and self.node.role == "link":
            self.changed = False  # whatever moved meanwhile was not the link's doing
            await _locate.blur(self._page, self.node)  # or each later Enter would follow it again
        elif isinstance(action, Click) and self.spot and not self.node:
            self._effect.take_as_background(self.spot, changed=self.changed)
        elif self.node and not self.changed and (why := await self._why_not_dead(self.node)):
            self._tab.recorder.details[why] = None

    async def _why_not_dead(self, node: Node) -> str | None:
        """Most clicks that change nothing are no fault, so any doubt clears a control."""
        if self._effect.ran_code:
            return "The game's code ran, but nothing changed on the screen."
        if not (isinstance(self._action, Click) and self.spot):
            return None
        if await ask(self._page, "runtally.lostClick"):
            return "The game redrew it during the click, so the click was lost."
        if why := await _locate.why_inert(self._page, node):
            return why
        if not self._hands.touches(self._action) and await self._shows_on_hover(self.spot):
            return "It shows something while the pointer is over it."
        return None

    async def _shows_on_hover(self, spot: Spot) -> bool:
        shown = await ask(self._page, "runtally.text()")
        await self._page.mouse.move(-1, -1)
        differs = await ask(self._page, "runtally.text()") != shown
        await self._page.mouse.move(spot.x, spot.y)
        return bool(differs)

    async def _give(self, action: Pointed | Key | Type | Burst) -> None:
        match action:
            case Burst():
                self._tab.watched = False
                try:
                    await self._burst(action)
                finally:
                    self._tab.watched = True
            case Key():
                await self._effect.begin()
                await self._hands.press(action)
            case Type():
                await self._type(action)
            case _:
                await self._point(action)

    async def _burst(self, burst: Burst) -> None:
        await self._effect.begin(own_motion=True)
        clicked = True
        for part in inputs_until(self._deadline, burst, self._cut):
            match part:
                case Wait(ms=ms):
                    await self._tab.run(ms)
                case Key():
                    if clicked:  # or Space and Enter would press that control over and over
                        with suppress(Error):  # the page is being replaced
                            await ask(self._tab.cdp, "runtally.unfocusPressed()")
                    clicked = False
                    await self._hands.press(part)
                case _:
                    clicked = True
                    spot = spot_at(self._page, part.x, part.y)
                    end = await self._end_of(part, spot)
                    await self._hover(part, spot)
                    await self._gesture(part, spot, end)
            await self._tab.settle()

    def _cut(self, played: Burst, why: str) -> None:
        self.again, self._tab.recorder.details[why] = played, None

    async def _point(self, action: Pointed) -> None:
        width, height = size_of(self._page)
        if named := action.ref or action.target:
            spot = await self._reach(action)
        elif isinstance(action, Swipe | Wheel) and action.x is action.y is None:
            spot = Spot(width // 2, height // 2)
        else:
            spot = spot_at(self._page, action.x, action.y)
        end = await self._end_of(action, spot)
        spot = self.spot = await self._hover(action, spot)
        if isinstance(action, Click) and not named:
            self.node = await _locate.control_at(self._page, await read_outline(self._page), spot)
        await self._effect.begin()
        await self._gesture(action, spot, end)
        if not named and self.node and "disabled" in self.node.marks:
            await self._effect.settle()  # it takes the time that any click takes
            raise Fault("disabled", f"{describe(self.node)} is disabled.")

    async def _hover(self, action: Pointed, spot: Spot) -> Spot:
        """First, since what hovering does is not the click's doing. Follows a moving control."""
        if self._hands.touches(action):
            return spot
        await self._hands.hover(spot)
        for _ in range(_MAX_CHASES):
            try:
                now = await click_point(self._page, self.node) if self.node else spot
            except Fault as fault:
                fault.excused = True  # it could be used a moment ago
                raise
            if abs(now.x - spot.x) + abs(now.y - spot.y) <= 2:
                break
            spot = now
            await self._page.mouse.move(spot.x, spot.y)
        return spot

    async def _end_of(self, action: Pointed, start: Spot) -> Spot:
        if isinstance(action, Swipe):
            (dx, dy), (width, height) = DIRECTIONS[action.direction], size_of(self._page)
            x, y = start.x + dx * SWIPE_PX, start.y + dy * SWIPE_PX
            return Spot(min(max(x, 0), width - 1), min(max(y, 0), height - 1))
        if not isinstance(action, Drag):
            return start
        if not action.to:
            return spot_at(self._page, action.to_x, action.to_y)
        outline = await read_outline(self._page)
        end = await _locate.find(self._page, outline, Click(target=action.to))
        return spot_at(self._page, *middle(end.box))

    async def _gesture(self, action: Pointed, spot: Spot, end: Spot) -> None:
        match action:
            case Click():
                await self._hands.click(spot, action)
            case Drag(ms=ms):
                await self._hands.drag(spot, end, ms, touch=self._hands.touches(action))
            case Swipe():
                await self._hands.drag(spot, end, SWIPE_MS, touch=self._hands.touches(action))
            case Wheel(dx=dx, dy=dy):
                await self._hands.wheel(dx, dy)

    async def _type(self, typing: Type) -> None:
        if typing.ref or typing.target:
            self.spot = await self._reach(typing)
        await self._effect.begin()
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
            kind = await ask(field, _FIELD_KIND)
            if not kind and node.role not in FIELD_ROLES:  # the controller's slip, not the game's
                raise Fault("invalid", f"{describe(node)} is not a field.")
            if not kind:
                raise Fault("not_editable", f"{describe(node)} cannot be typed into.")
            if kind == "select":
                await _choose(field, node, text)
            else:
                await field.fill(text if kind == "value" else "", force=True)
        return bool(kind == "text")

    async def _reach(self, action: Aimed) -> Spot:
        waited_ms = 0
        while True:
            try:
                outline = await read_outline(self._page)
                self.node = await _locate.find(self._page, outline, action)
                self.again = _again(action, outline, self.node, None)
                spot = await click_point(self._page, self.node)
            except Fault as fault:
                if fault.kind not in _TRANSIENT_FAULTS or waited_ms >= PATIENCE_MS:
                    if waited_ms and fault.kind not in ("hidden", "covered", "disabled"):
                        self.again = Wait(ms=waited_ms)
                    # A name says that the control should be usable. A ref only says that it was
                    # in the outline, as a closing menu and the page behind a dialog are.
                    fault.excused = bool(action.ref) and (fault.excused or fault.kind == "hidden")
                    raise
            else:
                if not waited_ms:  # a replay would not wait for a point
                    self.again = _again(action, outline, self.node, spot)
                return spot
            await self._tab.run(RETRY_MS)
            waited_ms += RETRY_MS

    async def _expect(self, expect: Expect) -> None:
        if text := await why_unmet(expect, self._shown, self._tab.run, RETRY_MS):
            self._tab.recorder.note("expect", text, "major")
            raise Fault("unmet", text)

    async def _shown(self) -> str:
        frames = (self._page.main_frame, *inner_frames(self._page))
        shown = [await ask(frame, "runtally.text()") or "" for frame in frames]
        return " ".join(shown)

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
        await self._effect.begin(own_motion=True)
        with suppress(Error):  # a refused redirect or a failed load is journalled by its listener
            await self._page.goto(url, wait_until="commit")
        return True


def _again(action: Aimed, outline: Outline, node: Node, spot: Spot | None) -> Action | None:
    name, numbered = _locate.stable_name(outline, node, fields=isinstance(action, Type))
    if isinstance(action, Type):
        return Type(target=name, text=action.text) if name else None
    # A point that took scrolling to reach is somewhere else in a fresh run.
    if spot and numbered and not (spot.scrolled and name):
        return replace(action, target=None, ref=None, x=spot.x, y=spot.y)
    return replace(action, target=name, ref=None, x=None, y=None) if name else None


async def _choose(field: ElementHandle, node: Node, text: str) -> None:
    options = [child.name for child in node.children if child.role == "option"]
    chosen = next((option for option in options if option.casefold() == text.casefold()), None)
    if chosen is None:
        raise Fault("invalid", f"{describe(node)} offers only: {', '.join(options[:20])}.")
    await field.select_option(label=chosen)
