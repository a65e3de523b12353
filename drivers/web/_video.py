"""Recording a run. A recording that fails is a note, never the end of the run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import Error

from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.web._tab import Tab
from runtally.journal import Journal
from runtally.journal.events import VideoRecorded

_DEADLINE_S = 15


@asynccontextmanager
async def recording(tab: Tab, path: Path, journal: Journal) -> AsyncIterator[None]:
    start = tab.page.screencast.start(path=path, size={"width": WIDTH, "height": HEIGHT})
    try:
        await asyncio.wait_for(start, _DEADLINE_S)
    except (Error, TimeoutError):
        tab.recorder.note("driver", "This browser could not start a recording.")
        yield
        return
    try:
        yield
    finally:
        await _keep(tab, path, journal)


async def _keep(tab: Tab, path: Path, journal: Journal) -> None:
    try:
        await asyncio.wait_for(tab.page.screencast.stop(), _DEADLINE_S)
        data = await asyncio.to_thread(path.read_bytes)
    except (Error, OSError):
        data = b""
    if data:
        video = await asyncio.to_thread(journal.keep_evidence, data, "mp4")
        tab.recorder.post(VideoRecorded(video=video))
    else:
        tab.recorder.note("driver", "The recording could not be saved.")
