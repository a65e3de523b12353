"""The state of the page and its frames: what `changed` and a screen's fingerprint are made of."""

import asyncio
from contextlib import suppress
from hashlib import sha256

from msgspec import Struct, convert
from playwright.async_api import Error, Frame, Page

from runtally.drivers.games import Box, InputKind
from runtally.drivers.web._scripts import ask, inner_frames, size_of

_FOCUS_RING_PX = 4
_TRIES = 5


class Clickable(Struct):
    name: str
    box: Box


class Password(Struct):
    value: str
    box: Box  # within its own frame, as the outline gives it


class FramePlace(Struct):
    """A frame's `box` on the page, and where and at what scale its content is drawn."""

    box: Box
    x: float
    y: float
    scale: float = 1

    def on_page(self, inner: Box) -> Box:
        x, y, width, height = (value * self.scale for value in inner)
        return round(self.x + x), round(self.y + y), round(width), round(height)


class PageState(Struct):
    """`letters` counts the visible text. A `faded` control with no name is any with its box."""

    digest: str = ""
    size: tuple[int, int] = (0, 0)
    letters: int = 0
    canvases: list[Box] = []
    unreadable: list[Box] = []
    covered: list[Box] = []
    read_only: list[Box] = []
    clickables: list[Clickable] = []
    passwords: list[Password] = []
    frames: list[FramePlace] = []
    faded: list[Clickable] = []
    surfaces: list[Box] = []
    inputs: set[InputKind] = set()

    def on_screen(self, box: Box, inset: int = 0) -> Box | None:
        """The part of a box that is in view."""
        x, y, width, height = box
        left, top = max(x + inset, 0), max(y + inset, 0)
        right, bottom = min(x + width - inset, self.size[0]), min(y + height - inset, self.size[1])
        return (left, top, right - left, bottom - top) if left < right and top < bottom else None


async def read_state(page: Page) -> PageState:
    for _ in range(_TRIES - 1):
        with suppress(Error):  # a navigation can take the document away mid-call
            return await _read_once(page)
        await asyncio.sleep(0.05)
    return await _read_once(page)


async def _read_once(page: Page) -> PageState:
    whole = await _state_of(page.main_frame)
    whole.size = size_of(page)
    for frame in inner_frames(page):
        with suppress(Error):
            await _add_frame(whole, frame)
    digest = sha256(whole.digest.encode())
    for box in whole.unreadable[:3]:
        if shown := whole.on_screen(box, _FOCUS_RING_PX):
            x, y, width, height = shown
            digest.update(
                await page.screenshot(clip={"x": x, "y": y, "width": width, "height": height})
            )
    whole.digest = digest.hexdigest()[:16]
    whole.canvases = list(filter(None, map(whole.on_screen, whole.canvases)))
    whole.surfaces = list(filter(None, map(whole.on_screen, whole.surfaces)))
    return whole


async def _state_of(frame: Frame) -> PageState:
    return convert(await ask(frame, "runtally.state()") or {}, PageState)


async def _add_frame(whole: PageState, frame: Frame) -> None:
    element = await frame.frame_element()
    box = await element.bounding_box()
    left, top, unscaled_width = await ask(element, "runtally.inset(element)") or (0, 0, 0)
    await element.dispose()
    if not box:
        return
    x, y, scale = box["x"], box["y"], box["width"] / unscaled_width if unscaled_width else 1
    outer = (round(x), round(y), round(box["width"]), round(box["height"]))
    whole.frames.append(FramePlace(outer, x + left * scale, y + top * scale, scale))
    part, moved = await _state_of(frame), whole.frames[-1].on_page
    whole.digest += part.digest
    whole.inputs |= part.inputs
    whole.surfaces += map(moved, part.surfaces)
    whole.faded += [Clickable(found.name, moved(found.box)) for found in part.faded]
    whole.letters += part.letters
    whole.canvases += map(moved, part.canvases)
    whole.covered += map(moved, part.covered)
    whole.read_only += map(moved, part.read_only)
    whole.unreadable += map(moved, part.unreadable)
    whole.clickables += [Clickable(found.name, moved(found.box)) for found in part.clickables]
    whole.passwords += part.passwords
