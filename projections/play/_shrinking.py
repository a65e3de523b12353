"""Shorter ways to a fault that are worth trying. Every replay is slow, so the best come first."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from runtally.journal.events import Burst, Type
from runtally.projections.play._finding import Finding
from runtally.projections.play._replays import Actions
from runtally.projections.play._steps import Step, script

T = TypeVar("T")


def shortcut(finding: Finding, played: Sequence[Step]) -> Actions:
    """The fault's step, the step that brought its control on the screen, and so on backwards."""
    chain = [step for step in played if step.number == finding.step]
    while chain and (label := chain[0].ended and chain[0].ended.label):
        earlier = [step for step in played if step.number < chain[0].number]
        without = [n for n, s in enumerate(earlier) if s.screen and label not in s.screen.text]
        since = earlier[without[-1] + 1 :] if without else []
        if not since:
            break
        # What was typed on a form is part of sending it.
        chain[:0] = [since[0], *(step for step in since[1:] if isinstance(step.again, Type))]
    return tuple(script(chain))


def smaller(actions: Actions) -> Iterator[Actions]:
    """Without some of the steps, and then without some inputs of each burst."""
    if len(actions) > 1:
        *leading, last = actions  # The last step set the fault off.
        yield from ((*kept, last) for kept in _fewer(leading))
    for place, action in reversed(list(enumerate(actions))):
        if isinstance(action, Burst):
            for parts in filter(None, _fewer(action.parts())):
                yield (*actions[:place], Burst.of(parts), *actions[place + 1 :])


def _fewer(items: Sequence[T]) -> Iterator[list[T]]:
    """Delta debugging: leave out everything, each half, each quarter, and so on to each one."""
    width = len(items)
    while width:
        for start in reversed(range(0, len(items), width)):
            yield [*items[:start], *items[start + width :]]
        width = (width + 1) // 2 if width > 1 else 0
