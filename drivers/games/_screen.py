"""What a controller sees of the game at one moment."""

from dataclasses import dataclass

WIDTH, HEIGHT = 1280, 720

Box = tuple[int, int, int, int]  # x, y, width, height

FIELD_ROLES = ("textbox", "searchbox", "spinbutton", "combobox", "slider")


@dataclass(frozen=True)
class Control:
    """Something on the screen that can be clicked or typed into.

    The role `clickable` is an element that only its cursor or its listener marks as a control.
    `ref` is empty where the outline has no line for it. `options` are a drop-down's other choices.
    A read-only field is `disabled`.
    """

    ref: str
    role: str
    name: str
    box: Box
    disabled: bool = False
    covered: bool = False
    options: tuple[str, ...] = ()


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
    canvases: tuple[Box, ...] = ()
