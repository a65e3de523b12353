"""One look at the game: the screen for a controller, and a lossless frame for the journal."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from playwright.async_api import Error

from runtally.drivers.games import HEIGHT, WIDTH, Screen
from runtally.drivers.web._outline import Outline, capped
from runtally.drivers.web._survey import PageState, survey
from runtally.drivers.web._tab import Tab
from runtally.journal import Journal

_THIN_LETTERS = 40
_MUCH_OF_THE_VIEW = 0.1
_JPEG_QUALITY = 70
_TRIES = 4


async def look(tab: Tab, journal: Journal) -> tuple[Screen, bytes | None]:
    for _ in range(_TRIES):
        with suppress(Error):  # a navigation can take the document away mid-call
            await tab.settle()
            return await _look(tab, journal)
        await asyncio.sleep(0.1)
    tab.recorder.note("driver", "The page could not be read.")
    return Screen(journal.scrub(tab.page.url), "", "(The page could not be read.)", (), ""), None


async def _look(tab: Tab, journal: Journal) -> tuple[Screen, bytes]:
    snapshot, seen, title, png = await asyncio.gather(
        tab.page.aria_snapshot(mode="ai", boxes=True),
        survey(tab.page),
        tab.page.title(),
        tab.capture(format="png"),
    )
    for password in seen.passwords:
        journal.add_secret(password.value)
    outline = Outline(snapshot, seen)
    jpeg = await tab.capture(format="jpeg", quality=_JPEG_QUALITY) if _needs_image(seen) else None
    screen = Screen(
        url=journal.scrub(tab.page.url),
        title=journal.scrub(title)[:200],
        text=capped(journal.scrub(outline.text())),
        controls=tuple(replace(c, name=journal.scrub(c.name)) for c in outline.controls()),
        fingerprint=seen.digest,
        image=jpeg,
        canvases=tuple(seen.canvases),
    )
    return screen, png


def _needs_image(seen: PageState) -> bool:
    drawn = sum(width * height for _, _, width, height in seen.canvases)
    return seen.letters < _THIN_LETTERS or drawn >= _MUCH_OF_THE_VIEW * WIDTH * HEIGHT
