"""What an action means in every kind of game: its defaults, its keys, and when it ends."""

import re
from collections.abc import Awaitable, Callable, Iterator
from time import monotonic

from runtally.drivers.games._game import Fault
from runtally.journal.events import Action, Burst, Click, Drag, Expect, Input, Swipe, Wheel

Point = tuple[int, int]
Pointed = Click | Drag | Swipe | Wheel

KEY_MS, DRAG_MS, SWIPE_MS, SWIPE_PX = 40, 300, 120, 200
DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
# For a control that is still on its way in, an overlay on its way out, or a text that is expected.
PATIENCE_MS, RETRY_MS = 1000, 200
_MOVE_MS, _MOVES = 20, range(3, 13)  # in one drag

MODIFIERS = ("Alt", "Control", "Meta", "Shift")
_ARROWS = ("ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight")
NAMED_KEYS = (
    *(*MODIFIERS, *_ARROWS, *(f"F{number}" for number in range(1, 13))),
    *("Backspace", "Delete", "End", "Enter", "Escape", "Home", "Insert"),
    *("PageDown", "PageUp", "Space", "Tab"),
)
_SPELLINGS = {
    **{name.lower(): name for name in NAMED_KEYS},
    **{name.removeprefix("Arrow").lower(): name for name in _ARROWS},
    "cmd": "Meta",
    "ctrl": "Control",
    "esc": "Escape",
    "return": "Enter",
}


def key_names(chord: str) -> list[str]:
    """Each key of `shift+up`, as a browser spells it. An unknown name is left as it is."""
    parts = re.split(r"(?<=[^+])\+", chord)
    return [_SPELLINGS.get(part.strip().lower(), part.strip() or part) for part in parts]


def not_a_key(name: str) -> Fault:
    hint = "use a name such as a, Space, Enter or Shift+ArrowUp"
    return Fault("invalid", f'"{name}" is not a key; {hint}.')


def drag_path(start: Point, end: Point, ms: int) -> list[Point]:
    """The points that a drag passes at an even pace, with its end and without its start."""
    moves = min(max(ms // _MOVE_MS, _MOVES[0]), _MOVES[-1])
    (x, y), (to_x, to_y) = start, end
    steps = range(1, moves + 1)
    return [(x + (to_x - x) * n // moves, y + (to_y - y) * n // moves) for n in steps]


def replayable(action: Action) -> Action | None:
    """The first guess at `again`. A ref holds for one screen, and a burst is too long to repeat."""
    return None if getattr(action, "ref", None) or isinstance(action, Burst) else action


def inputs_until(
    deadline: float, burst: Burst, on_cut: Callable[[Burst, str], object]
) -> Iterator[Input]:
    """At least one input. If time runs out, `on_cut` gets the part that was played, and why."""
    parts = burst.parts()
    for done, part in enumerate(parts):
        if done and monotonic() >= deadline:
            on_cut(Burst.of(parts[:done]), f"Time ran out after {done} of its inputs.")
            return
        yield part


async def why_unmet(
    expect: Expect,
    shown: Callable[[], Awaitable[str]],
    wait: Callable[[int], Awaitable[object]],
    every_ms: int,
) -> str | None:
    """Looks at what is `shown` until the `expect` is met, or its time is up."""
    left_ms = PATIENCE_MS if expect.ms is None else expect.ms
    while _mentions(await shown(), expect.text) == expect.absent:
        if left_ms <= 0:
            how = "still shows" if expect.absent else "does not show"
            return f'The screen {how} "{expect.text}".'
        await wait(min(left_ms, every_ms))
        left_ms -= every_ms
    return None


def _mentions(shown: str, text: str) -> bool:
    """As whole words, so that a score of 10 is not a score of 1."""
    words = r"\s+".join(map(re.escape, text.split()))
    return bool(re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", shown, re.IGNORECASE))
