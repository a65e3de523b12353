"""Shorter ways to a fault that are worth trying. Every replay is slow, so the best come first."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from runtally.journal.events import Burst, Navigate, Type
from runtally.projections.play._finding import Finding
from runtally.projections.play._replays import Actions
from runtally.projections.play._steps import Step, script

T = TypeVar("T")


def shortcuts(finding: Finding, played: Sequence[Step]) -> list[Actions]:
    """Guesses from the journal: by the menus, by the menus with forms filled, since a reload."""
    way = [step for step in played if step.number <= finding.step]
    menus = _by_the_menus(way)
    forms = [s for s in way if s in menus or (s.number > menus[0].number and _types(s))]
    loads = [place for place, step in enumerate(way) if isinstance(step.again, Navigate)]
    guesses = (tuple(script(steps)) for steps in (menus, forms, way[max(loads, default=0) :]))
    return [guess for guess in dict.fromkeys(guesses) if len(guess) < len(finding.actions)]


def _by_the_menus(way: Sequence[Step]) -> list[Step]:
    """The last step, after the step that first showed its control, and so on backwards."""
    *earlier, last = way
    if label := last.ended and last.ended.label:
        shows = re.compile(rf"(?<!\w){re.escape(label)}(?!\w)").search
        first = next((n for n, s in enumerate(earlier) if s.screen and shows(s.screen.text)), 0)
        if first:
            return [*_by_the_menus(earlier[: first + 1]), last]
    return [last]


def _types(step: Step) -> bool:
    return isinstance(step.again, Type)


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
