"""A playtest's steps, as slides for a scrubber and as a script to play again."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from runtally.journal import RUNS, BadInput, Entry
from runtally.journal.events import Action, ActionStarted
from runtally.projections.play import script, steps
from runtally.projections.replay._descriptions import describe_action
from runtally.projections.replay._recording import Recording
from runtally.projections.replay._timeline import TimelineFilter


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


def script_of(read: Sequence[Recording], wanted: TimelineFilter) -> list[Action]:
    """The actions of the one run in a story that has any."""
    played = [r for r in read if any(isinstance(entry, ActionStarted) for entry in r.entries)]
    if not played:
        raise BadInput(f"{read[0].head.stream} holds no actions. Name a playtest.")
    if len(played) > 1:
        ids = ", ".join(RUNS.id_of(recording.head.stream) for recording in played)
        raise BadInput(f"A script is one run's. Name one of {ids}.")
    taken = steps(played[0].entries)
    return script(s for s in taken if s.started and wanted.spans(s.started.seq, s.started.at))
