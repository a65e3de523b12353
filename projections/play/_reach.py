"""How far play got into the game."""

import re
from collections.abc import Sequence

from msgspec import Struct

from runtally.journal.events import NoteAdded
from runtally.projections.play._findings import UNUSABLE
from runtally.projections.play._replays import size
from runtally.projections.play._steps import DRIVER_FAULTS, Step, script
from runtally.projections.runs import RunStatus

_CUT_SHORT = ("budget", "error", "refused", "signal", "time_limit", None)
_ENOUGH_INPUTS = 10
_FEW = 4
_MARKS = re.compile(r" \[[^]]*]")  # a control's ref, box and focus


class Reach(Struct, frozen=True):
    """`actions_played` counts those that could be carried out.

    Of the game's `functions`, `functions_run` ran, `functions_at_load` of them before any action.
    They are None where they were not measured. `got_in` is None if the player pressed nothing.
    """

    actions_played: int
    got_in: bool | None
    functions: int | None = None
    functions_run: int | None = None
    functions_at_load: int | None = None


def reach(played: Sequence[Step]) -> Reach:
    done = [s for s in played if s.ended and s.ended.fault not in (*DRIVER_FAULTS, *UNUSABLE)]
    inputs = [step for step in done if step.is_input]
    pressed = any(step.is_input for step in played)
    got_in = any(step.changed or _threw(step) for step in inputs) if pressed else None
    measured = [step.screen for step in played if step.screen and step.screen.functions]
    if not measured:
        return Reach(len(done), got_in)
    first, last = measured[0], measured[-1]
    at_load = first.functions_run if first.step == 0 else None
    if got_in and last.functions and last.functions_run and at_load:
        got_in = not _stayed(inputs, ran=last.functions_run - at_load, of=last.functions - at_load)
    return Reach(len(done), got_in, last.functions, last.functions_run, at_load)


def why_untested(run: RunStatus, reached: Reach) -> str | None:
    """Why the run says nothing of the game, if so. A script asks for no more than it lists."""
    if not run.actions:
        return "it was stopped before its first action" if run.ended in _CUT_SHORT else None
    if not reached.actions_played:
        return "none of its actions could be carried out"
    if reached.got_in is False and run.controller != "script":
        return "play never got in, as nothing that it tried started the game"
    return None


def reach_words(reached: Reach) -> str | None:
    if not reached.functions or reached.functions_run is None:
        return None
    share = 100 * reached.functions_run // reached.functions
    words = (
        f"{reached.functions_run:,} of the game's {reached.functions:,} functions ran ({share}%)"
    )
    if reached.functions_at_load is None:
        return words
    return f"{words}, {reached.functions_run - reached.functions_at_load:,} of them after the load"


def _threw(step: Step) -> bool:
    """An error is an answer too: the input reached the game's code."""
    return any(
        isinstance(n, NoteAdded) and n.source in ("exception", "page") for n in step.aftermath
    )


def _stayed(inputs: Sequence[Step], *, ran: int, of: int) -> bool:
    """A title screen may move, or switch its sound off, while the game's code lies idle.

    Play `ran` so many functions, `of` those that the load had not.
    """
    texts = {_MARKS.sub("", step.screen.text) for step in inputs if step.screen}
    tried = max(size(tuple(script(inputs)))) >= _ENOUGH_INPUTS and not any(map(_threw, inputs))
    return tried and len(texts) <= _FEW and ran <= min(_FEW, (of - 1) // 3)
