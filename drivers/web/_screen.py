"""What a controller sees of the game at one moment."""

from dataclasses import dataclass

WIDTH, HEIGHT = 1280, 720


@dataclass(frozen=True)
class Control:
    """Something on the screen that can be clicked or typed into."""

    ref: str
    role: str
    name: str
    box: tuple[int, int, int, int]  # x, y, width, height
    disabled: bool = False


@dataclass(frozen=True)
class Screen:
    """`text` is the page's outline with refs. `image` is a JPEG, given where text is not enough.

    Two screens with one `fingerprint` look the same to a player.
    """

    url: str
    title: str
    text: str
    controls: tuple[Control, ...]
    fingerprint: str
    image: bytes | None = None
