"""Our scripts in the page, which are the files of `page/`, and the frames that they run in."""

import json
from hashlib import sha256
from importlib.resources import files
from typing import Any

from playwright.async_api import CDPSession, ElementHandle, Error, Frame, Page

# Each may use what those before it define.
_FILES = (
    "natives",
    "marks",
    "chance",
    "loads",
    "animations",
    "drawing",
    "clock",
    "state",
    "health",
    "click_point",
)


def page_script(seed: int | None) -> str:
    folder = files(__package__) / "page"
    body = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _FILES)
    # Hashed, so that any whole number will do and neighbours give unlike games.
    bits = "null" if seed is None else int.from_bytes(sha256(str(seed).encode()).digest()[:4])
    return f"((seed) => {{\n{body}\n}})({bits})"


async def ask(where: CDPSession | Page | Frame | ElementHandle, expression: str) -> Any:
    """The value of an expression in `runtally` and `element`. None where no script runs.

    It comes as JSON, since Playwright's own encoding would call a game's class named `Map`.
    The tab's own session reaches the main frame in one round trip, where the others take three.
    """
    script = f"(runtally => runtally?.json({expression}))(window.__runtally)"
    if isinstance(where, CDPSession):
        answer = await where.send("Runtime.evaluate", {"expression": script, "awaitPromise": True})
        if thrown := answer.get("exceptionDetails"):
            raise Error(thrown["text"])
        return json.loads(answer["result"].get("value", "null"))
    handle = await where.evaluate_handle(f"element => {script}")
    try:
        return json.loads(await handle.json_value() or "null")
    finally:
        await handle.dispose()


def inner_frames(page: Page) -> list[Frame]:
    """A frame with no address has not begun to load."""
    loaded = (frame for frame in page.frames if frame.parent_frame and frame.url)
    return [frame for frame in loaded if not frame.url.startswith("chrome-error:")]


def size_of(page: Page) -> tuple[int, int]:
    size = page.viewport_size
    assert size
    return size["width"], size["height"]
