"""What every kind of game offers to the play loop."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from math import inf
from time import monotonic
from typing import Any, Literal, Protocol, Self

from runtally.journal import Append, Journal
from runtally.journal.events import (
    Action,
    DriverFault,
    GameFault,
    RequirementsChecked,
    Setup,
)

WIDTH, HEIGHT = Setup().viewport

Box = tuple[int, int, int, int]  # x, y, width, height

InputKind = Literal["key", "click", "right", "double", "drag", "wheel", "line"]

FIELD_ROLES = ("textbox", "searchbox", "spinbutton", "combobox", "slider")


class Fault(Exception):
    """An action cannot be done. It ends in the journal, and never leaves the driver.

    It is `excused` where a sound game would show it too.
    """

    def __init__(
        self, kind: GameFault | DriverFault, detail: str, *, excused: bool = False
    ) -> None:
        super().__init__(detail)
        self.excused = excused
        self.kind: GameFault | DriverFault = kind


@dataclass(frozen=True)
class Control:
    """Something on the screen that can be clicked or typed into.

    The role `clickable` is an element that only its cursor or its listener marks as a control.
    `ref` is empty where the outline has no line for it. `options` are a drop-down's other choices.
    A read-only field is `disabled`. A link that `leaves` leads out of the game.
    """

    ref: str
    role: str
    name: str
    box: Box
    disabled: bool = False
    covered: bool = False
    options: tuple[str, ...] = ()
    leaves: bool = False


@dataclass(frozen=True)
class Screen:
    """What the game shows. Two screens with one `fingerprint` look the same to a player.

    `text` is its outline with refs. `image` is a JPEG for the controller, given where text is not
    enough, and `frame` is a PNG for the journal. `inputs` are those that the game listens for and
    the device has, or None if that is unknown. `surfaces` take clicks and are not controls, like a
    board of cells. In `real_time`, a wait takes as long as it says.
    """

    url: str
    title: str
    text: str
    controls: tuple[Control, ...]
    fingerprint: str
    image: bytes | None = None
    canvases: tuple[Box, ...] = ()
    frame: bytes | None = None
    inputs: frozenset[InputKind] | None = None
    surfaces: tuple[Box, ...] = ()
    functions: int | None = None
    functions_run: int | None = None
    real_time: bool = False


@dataclass(frozen=True, kw_only=True)
class ActionResult:
    """What an action did. The fields become those of the `action.ended` event."""

    changed: bool
    again: Action | None = None
    label: str | None = None
    role: str | None = None
    x: int | None = None
    y: int | None = None
    fault: GameFault | DriverFault | None = None
    detail: str | None = None
    new_code_blocks: int | None = None
    code_run_chars: int | None = None
    excused: bool = False


@dataclass(frozen=True)
class GameInfo:
    """What a player is told about a kind of game: its noun, its screen's size, its own rules."""

    noun: str
    size: tuple[int, int] = (WIDTH, HEIGHT)
    rules: str = ""
    resizable: bool = False

    def opened_with(self, setup: Setup) -> Self:
        return replace(self, size=setup.viewport) if self.resizable else self


@dataclass(frozen=True)
class GameContext:
    """What a driver gets for one run. `append` takes its notes and receipts, but not the steps."""

    journal: Journal
    append: Append
    environ: Mapping[str, str] = field(repr=False)
    offline: bool = False
    record_video: bool = False
    needs_images: bool = True  # whether the player looks at a screen's `image`
    setup: Setup = field(default_factory=Setup)
    deadline: float = inf  # by `time.monotonic`
    burst_share: float = 1  # of the time that is left, after which a burst may be cut short

    def burst_deadline(self) -> float:
        """For a burst that begins now."""
        now = monotonic()
        return now + (self.deadline - now) * self.burst_share


class Game(Protocol):
    """An open game. `observe` and `is_secret` raise `RuntallyError` once play cannot go on."""

    async def observe(self) -> Screen: ...

    async def is_secret(self, action: Action) -> bool | None:
        """Whether the next action types a password, or None if the game cannot tell."""

    async def act(self, action: Action) -> ActionResult:
        """A fault is returned, not raised, so that every action that starts also ends."""


class GameDriver(Protocol):
    """A kind of game. A target is what the user typed: an address, a path or a command line."""

    info: GameInfo
    name: str | None = None  # Its --driver, for a game outside the browser. Runs record it.
    has_touch: bool = False

    def claims(self, target: str) -> bool: ...

    def resolve(self, target: str) -> tuple[str, Any]:
        """The game's name, and what to give `open`. It starts nothing, and may raise `BadInput`."""

    def requirements(self, environ: Mapping[str, str]) -> RequirementsChecked: ...

    def run_requirements(
        self, resolved: Any, environ: Mapping[str, str], *, offline: bool, video: bool
    ) -> list[RequirementsChecked]:
        """What one run needs besides. `resolved` is None when no target is given."""
        return []

    def open(self, resolved: Any, context: GameContext) -> AbstractAsyncContextManager[Game]: ...


def middle(box: Box) -> tuple[int, int]:
    x, y, width, height = box
    return x + width // 2, y + height // 2
