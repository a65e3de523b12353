"""Our scripts in the page, which are the files of `page/`, and the frames that they run in."""

from hashlib import sha256
from importlib.resources import files

from playwright.async_api import Frame, Page

# Each may use what those before it define.
_FILES = (
    "natives",
    "marks",
    "chance",
    "loads",
    "animations",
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


def inner_frames(page: Page) -> list[Frame]:
    """A frame with no address has not begun to load."""
    loaded = (frame for frame in page.frames if frame.parent_frame and frame.url)
    return [frame for frame in loaded if not frame.url.startswith("chrome-error:")]


def size_of(page: Page) -> tuple[int, int]:
    size = page.viewport_size
    assert size
    return size["width"], size["height"]
