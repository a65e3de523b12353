"""A playtest as slides for a scrubber: one for each step, with the screen before and after."""

from collections.abc import Iterable

from msgspec import Struct

from runtally.journal import Entry
from runtally.projections.play import steps
from runtally.projections.replay._descriptions import describe_action


class Slide(Struct, frozen=True):
    """It starts at event `seq`. `before` and `after` name frames. `x` and `y` locate a click."""

    stream: str
    step: int
    seq: int
    words: str
    why: str | None
    before: str | None
    after: str | None
    x: int | None
    y: int | None


def slides(stream: str, entries: Iterable[Entry]) -> list[Slide]:
    found: list[Slide] = []
    for step in steps(entries):
        started, ended, after = step.started, step.ended, step.screen.frame if step.screen else None
        if started:
            words, before = describe_action(started, ended)[1], found[-1].after if found else None
            x, y = (ended.x, ended.y) if ended else (None, None)
            place = stream, step.number, started.seq
            found.append(Slide(*place, words, started.why, before, after, x, y))
        elif step.screen:
            found.append(Slide(stream, 0, 0, "the game has loaded", None, after, after, None, None))
    return found
