"""What a player can do. The same values are journalled, and written in scripts."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from msgspec import Meta, convert

from runtally.journal.events._base import Count, Name, Part

Milliseconds = Annotated[int, Meta(ge=0, le=10_000)]
Button = Literal["left", "right", "middle"]
Direction = Literal["up", "down", "left", "right"]


class Click(Part, tag_field="kind", tag="click", frozen=True, kw_only=True):
    """Click a control by its name or its ref in the last observation, or click a point.

    A `count` of 2 is a double click. The button is held for `ms`. With `touch` it is a tap.
    """

    target: str | None = None
    ref: Name | None = None
    x: Count | None = None
    y: Count | None = None
    button: Button = "left"
    count: Annotated[int, Meta(ge=1, le=3)] = 1
    ms: Milliseconds | None = None
    touch: bool = False


class Drag(Part, tag_field="kind", tag="drag", frozen=True, kw_only=True):
    """Press on a control or a point, move for `ms` to the control `to` or a point, and let go."""

    target: str | None = None
    ref: Name | None = None
    x: Count | None = None
    y: Count | None = None
    to: str | None = None
    to_x: Count | None = None
    to_y: Count | None = None
    ms: Milliseconds | None = None
    touch: bool = False


class Swipe(Part, tag_field="kind", tag="swipe", frozen=True, kw_only=True):
    """A quick drag across a control, a point, or else the middle of the screen."""

    direction: Direction
    target: str | None = None
    ref: Name | None = None
    x: Count | None = None
    y: Count | None = None
    touch: bool = False


class Wheel(Part, tag_field="kind", tag="wheel", frozen=True, kw_only=True):
    """Turn the wheel by pixels, over a control, a point, or else the middle of the screen."""

    target: str | None = None
    ref: Name | None = None
    x: Count | None = None
    y: Count | None = None
    dx: int = 0
    dy: int = 0


class Key(Part, tag_field="kind", tag="key", frozen=True, kw_only=True):
    """Press a key, or keys together such as `ArrowRight+Space`, and hold for `ms`."""

    key: str
    ms: Milliseconds | None = None


class Type(Part, tag_field="kind", tag="type", frozen=True, kw_only=True):
    """Fill a field, by its name or its ref. With neither, type where the focus is."""

    target: str | None = None
    ref: Name | None = None
    text: str


class Navigate(Part, tag_field="kind", tag="navigate", frozen=True, kw_only=True):
    """Go to a URL, which may be relative to the current page."""

    url: str


class Wait(Part, tag_field="kind", tag="wait", frozen=True, kw_only=True):
    """Let the game run."""

    ms: Milliseconds


class Expect(Part, tag_field="kind", tag="expect", frozen=True, kw_only=True):
    """Check that the screen shows `text`, or with `absent` that it does not, within `ms`."""

    text: Annotated[str, Meta(pattern=r"\S")]
    absent: bool = False
    ms: Milliseconds | None = None


Input = Click | Drag | Wheel | Key | Wait


class Burst(Part, tag_field="kind", tag="burst", frozen=True, kw_only=True):
    """Inputs with no look between them, as words: `ArrowUp a+Space/300 wait/200 click@10,20`."""

    inputs: str

    def __post_init__(self) -> None:
        self.parts()

    @classmethod
    def of(cls, parts: Iterable[Input]) -> Self:
        """The parts aim at points, not at names."""
        return cls(inputs=" ".join(map(_word, parts)))

    def parts(self) -> tuple[Input, ...]:
        """Each leaves no key or button down, so any selection of them is a burst too."""
        return tuple(map(_input, self.inputs.split()))


Action = Click | Drag | Swipe | Wheel | Key | Type | Navigate | Wait | Expect | Burst

_WORD = re.compile(r"([\w+]+)(?:@(-?\d{1,6}(?:,-?\d{1,6})*))?(?:/(\d{1,6}))?", re.ASCII)
_POINT, _LINE = ("x", "y"), ("x", "y", "to_x", "to_y")
# A word's name, the fields that it fixes, and those that its numbers fill. The plainest come last.
_GESTURES: dict[str, tuple[dict[str, object], tuple[str, ...]]] = {
    "right": ({"kind": "click", "button": "right"}, _POINT),
    "middle": ({"kind": "click", "button": "middle"}, _POINT),
    "double": ({"kind": "click", "count": 2}, _POINT),
    "tap": ({"kind": "click", "touch": True}, _POINT),
    "click": ({"kind": "click"}, _POINT),
    "slide": ({"kind": "drag", "touch": True}, _LINE),
    "drag": ({"kind": "drag"}, _LINE),
    "wheel": ({"kind": "wheel"}, (*_POINT, "dx", "dy")),
    "wait": ({"kind": "wait"}, ()),
}


def _input(word: str) -> Input:
    try:
        if not (match := _WORD.fullmatch(word)):
            raise ValueError
        name, at, ms = match.groups()
        fixed, names = _GESTURES.get(name, ({"kind": "key", "key": name}, ()))
        numbers = dict(zip(names, map(int, at.split(",") if at else ()), strict=True))
        part: Input = convert({**fixed, **numbers, "ms": ms and int(ms)}, Input)
    except ValueError as error:
        hint = "such as ArrowUp, a+Space/300, wait/200 or click@10,20"
        raise ValueError(f'"{word[:40]}" is not an input, {hint}') from error
    return part


def _word(part: Input) -> str:
    held = "" if (ms := getattr(part, "ms", None)) is None else f"/{ms}"
    if isinstance(part, Key):
        return part.key + held
    kind = part.__struct_config__.tag
    name, numbers = next(
        (name, ",".join(str(getattr(part, field)) for field in names))
        for name, (fixed, names) in _GESTURES.items()
        if all(getattr(part, field, kind) == value for field, value in fixed.items())
    )
    return f"{name}@{numbers}{held}" if numbers else name + held
