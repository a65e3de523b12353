"""From a name, a ref or a point to the control that is meant, or to whose fault it is."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import cast

from playwright.async_api import ElementHandle, Error, Page

from runtally.drivers.games import Fault, middle
from runtally.drivers.web._outline import Node, Outline, contains
from runtally.drivers.web._page_state import read_state
from runtally.drivers.web._scripts import ask, size_of
from runtally.journal.events import Click, Drag, Swipe, Type, Wheel

Aimed = Click | Drag | Swipe | Wheel | Type

_MAX_CANDIDATES = 8


@dataclass(frozen=True)
class Spot:
    x: int
    y: int
    scrolled: bool = False


async def read_outline(page: Page) -> Outline:
    snapshot = await page.aria_snapshot(mode="ai", boxes=True)
    return Outline(snapshot, await read_state(page))


async def find(page: Page, outline: Outline, action: Aimed) -> Node:
    if action.ref:
        if node := outline.by_ref(action.ref):
            return node
        raise Fault("stale_ref", f"Nothing has the ref {action.ref} now; use the latest screen's.")
    name = action.target or ""
    found = outline.named(name, fields=isinstance(action, Type))
    if len(found) == 1:
        return found[0]
    if found:
        listed = "; ".join(map(_candidate, found[:_MAX_CANDIDATES]))
        raise Fault("ambiguous", f'"{name}" fits {len(found)} things, so use a ref: {listed}.')
    anywhere = page.get_by_text(name, exact=True).or_(page.get_by_label(name, exact=True))
    if await anywhere.count() and not await anywhere.filter(visible=True).count():
        raise Fault("hidden", f'"{name}" is on the page, but hidden.')
    raise Fault("not_found", f'Nothing on the screen is called "{name}".')


@asynccontextmanager
async def element_of(page: Page, node: Node) -> AsyncIterator[ElementHandle]:
    """A handle, since a locator would wait for an element that has just gone."""
    handles = await page.get_by_ref(node.ref).element_handles()
    if not handles:
        raise _gone(node)
    try:
        yield handles[0]
    finally:
        await handles[0].dispose()


async def click_point(page: Page, node: Node) -> Spot:
    if not node.ref:
        return spot_at(page, *middle(node.box))
    async with element_of(page, node) as element:
        found = await ask(element, "runtally.clickPoint(element)") or {}
        box = await element.bounding_box()
        if not box and not await ask(element, "element.isConnected"):
            raise _gone(node)
    if cover := found.get("cover"):
        raise Fault("covered", f"{describe(node)} is covered by {cover}.", excused=found["meant"])
    if found.get("fault") == "disabled":
        raise Fault("disabled", f"{describe(node)} is disabled.")
    if "dx" not in found or not box:
        raise Fault("hidden", f"{describe(node)} is hidden or out of reach.")
    x, y = int(box["x"] + found["dx"]), int(box["y"] + found["dy"])
    return spot_at(page, x, y, found["scrolled"])


def spot_at(page: Page, x: int | None, y: int | None, scrolled: bool = False) -> Spot:
    if x is None or y is None:
        raise Fault("invalid", "That needs a target, a ref, or both x and y.")
    width, height = size_of(page)
    if not (0 <= x < width and 0 <= y < height):
        raise Fault("invalid", f"({x}, {y}) is outside the {width}x{height} screen.")
    return Spot(x, y, scrolled)


async def control_at(page: Page, outline: Outline, spot: Spot) -> Node | None:
    """The control that a click there would reach."""
    point = (spot.x, spot.y, 0, 0)
    for node in reversed([n for n in outline.nodes if n.is_control and contains(n.box, point)]):
        if not node.ref:
            return node
        x, y, width, height = node.box
        across, down = (spot.x - x) / (width or 1), (spot.y - y) / (height or 1)
        with suppress(Fault):  # it has just gone, and the click goes ahead all the same
            async with element_of(page, node) as element:
                if await ask(element, f"runtally.isHit(element, {across}, {down})"):
                    return node
    return None


async def why_inert(page: Page, node: Node) -> str | None:
    """Why a click on it may do nothing in a sound game."""
    with suppress(Fault):
        if node.ref:
            async with element_of(page, node) as element:
                return cast(str | None, await ask(element, "runtally.whyInert(element)"))
    return "It may not be a control."


async def blur(page: Page, node: Node) -> None:
    with suppress(Fault, Error):  # it may have gone, and the focus with it
        async with element_of(page, node) as element:
            await ask(element, "element.blur()")


async def is_password(page: Page, action: Type) -> bool:
    """Whether the text is bound for a password field. It changes nothing on the page."""
    if action.ref or action.target:
        try:
            node = await find(page, await read_outline(page), action)
            return bool(node.ref) and await _matches(page, node, "[type=password]")
        except (Fault, Error):
            return "pass" in (action.target or "").casefold()
    frames = [frame for frame in page.frames if frame.url]
    return any([await frame.locator("input[type=password]:focus").count() for frame in frames])


def stable_name(outline: Outline, node: Node, *, fields: bool = False) -> tuple[str | None, bool]:
    """A name that finds this node in another run, and whether it had to be numbered."""
    name = node.label or node.role
    same_name = outline.named(name, fields=fields)
    if node not in same_name:
        return None, True
    if len(same_name) == 1:
        return name, not node.label
    return f"{name} #{same_name.index(node) + 1}", True


def describe(node: Node) -> str:
    return f'"{node.label}"' if node.label else f"The {node.role}"


async def _matches(page: Page, node: Node, selector: str) -> bool:
    async with element_of(page, node) as element:
        return bool(await ask(element, f"element.matches({selector!r})"))


def _gone(node: Node) -> Fault:
    return Fault("stale_ref", f"{describe(node)} is no longer on the page.")


def _candidate(node: Node) -> str:
    x, y = middle(node.box)
    ref = f" [ref={node.ref}]" if node.ref else ""
    return f'{node.role} "{node.label}"{ref} at ({x}, {y})'
