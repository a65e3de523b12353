"""A playtest's steps, as slides for a scrubber and as a script to play again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from runtally.journal import RUNS, BadInput, Entry
from runtally.journal.events import Action, ActionStarted, RunStarted, Setup
from runtally.projections.play import Step, script, steps
from runtally.projections.replay._descriptions import describe_step
from runtally.projections.replay._filter import TimelineFilter
from runtally.projections.replay._recording import Recording

_BOX = re.compile(r"\[box=(-?\d+),(-?\d+),(\d+),(\d+)]")


class Slide(Struct, frozen=True):
    """It starts at event `seq`. `before` and `after` name frames, which may be `lost`.

    `spot` is where a click landed, as shares of the screen. If the page scrolled to the control
    first, that is not its place `in_before`.
    """

    stream: str
    step: int
    seq: int
    words: str
    why: str | None
    before: str | None
    after: str | None
    lost: bool
    spot: tuple[float, float] | None = None
    in_before: bool = False


def screen_of(entries: Iterable[Entry]) -> Setup | None:
    """None if the run's start, which gives the screen's size, is lost."""
    return next((e.setup or Setup() for e in entries if isinstance(e, RunStarted)), None)


def slides(recording: Recording) -> Iterator[Slide]:
    stream, size = recording.head.stream, screen_of(recording.entries)
    played, live = steps(recording.entries), recording.run.state == "running"
    if (load := played[0]).screen:
        frame = load.screen.frame
        yield Slide(stream, 0, 0, "the game has loaded", None, frame, frame, load.lost)
    for last, step in pairwise(played):
        before = last.screen if last.number == step.number - 1 else None
        x, y = (step.ended.x, step.ended.y) if step.ended else (None, None)
        point = None if x is None or y is None else (x, y)
        yield Slide(
            stream,
            step.number,
            step.seq or last.seq,
            describe_step(step, live=live and step is played[-1])[1],
            why=step.started.why if step.started else None,
            before=before.frame if before else None,
            after=step.screen.frame if step.screen else None,
            lost=(last.lost and not before) or (step.lost and not step.screen),
            spot=(point[0] / size.width, point[1] / size.height) if point and size else None,
            in_before=bool(point and before and _was_at(step, before.text, *point)),
        )


def _was_at(step: Step, outline: str, x: int, y: int) -> bool:
    """Whether the screen's outline from before the step has its control at that point."""
    ref, target = (getattr(step.action, name, None) for name in ("ref", "target"))
    if not (ref or target):
        return step.started is not None  # It was aimed at the point itself.
    name = f"[ref={ref}]" if ref else (step.ended and step.ended.label) or str(target)
    boxes = (_BOX.search(line) for line in outline.splitlines() if name in line)
    sides = (map(int, box.groups()) for box in boxes if box)
    return any(
        0 <= x - left <= across and 0 <= y - top <= down for left, top, across, down in sides
    )


def script_of(read: Sequence[Recording], wanted: TimelineFilter) -> list[Action]:
    """The actions of the one run in a story that has any."""
    played = [r for r in read if any(isinstance(entry, ActionStarted) for entry in r.entries)]
    if not played:
        raise BadInput(f"{read[0].head.stream} holds no actions. Name a playtest.")
    if len(played) > 1:
        ids = ", ".join(RUNS.id_of(recording.head.stream) for recording in played)
        raise BadInput(f"A script is one run's. Name one of {ids}.")
    taken = steps(played[0].entries)
    return script(s for s in taken if s.known and wanted.spans(s.seq, s.known[0].at))
