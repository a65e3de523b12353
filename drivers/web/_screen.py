"""Reading the page as a `Screen`, with secrets taken out."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from playwright.async_api import Error

from runtally.drivers.games import HEIGHT, WIDTH, Screen
from runtally.drivers.web._outline import Outline, capped
from runtally.drivers.web._page_state import PageState, read_state
from runtally.drivers.web._tab import Tab
from runtally.journal import Journal

_MIN_LETTERS = 40
_MAX_CANVAS_SHARE = 0.1
_JPEG_QUALITY = 70
_TRIES = 4


async def read_screen(tab: Tab, journal: Journal) -> Screen:
    for _ in range(_TRIES):
        with suppress(Error):  # a navigation can take the document away mid-call
            await tab.settle()
            return await _read_once(tab, journal)
        await asyncio.sleep(0.1)
    tab.recorder.note("driver", "The page could not be read.")
    return Screen(journal.scrub(tab.page.url), "", "(The page could not be read.)", (), "")


async def _read_once(tab: Tab, journal: Journal) -> Screen:
    snapshot, seen, title, png = await asyncio.gather(
        tab.page.aria_snapshot(mode="ai", boxes=True),
        read_state(tab.page),
        tab.page.title(),
        tab.capture(format="png"),
    )
    for password in seen.passwords:
        journal.add_secret(password.value)
    outline = Outline(snapshot, seen)
    jpeg = await tab.capture(format="jpeg", quality=_JPEG_QUALITY) if _needs_image(seen) else None
    return Screen(
        url=journal.scrub(tab.page.url),
        title=journal.scrub(title)[:200],
        text=capped(journal.scrub(outline.text())),
        controls=tuple(replace(c, name=journal.scrub(c.name)) for c in outline.controls()),
        fingerprint=seen.digest,
        image=jpeg,
        canvases=tuple(seen.canvases),
        frame=png,
    )


def _needs_image(seen: PageState) -> bool:
    drawn = sum(width * height for _, _, width, height in seen.canvases)
    return seen.letters < _MIN_LETTERS or drawn >= _MAX_CANVAS_SHARE * WIDTH * HEIGHT
