"""Folds: state that takes a stream one entry at a time, and gives a view of what it has seen."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from runtally.journal import FORMAT, Problem
from runtally.journal.events import LossRecorded, StreamOpened, UnknownEvent

CAUSES = ("damaged", "unknown", "lost")

T = TypeVar("T")
V = TypeVar("V")
In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)


class Fold(Protocol[In, Out]):
    def step(self, entry: In, /) -> object: ...

    def view(self) -> Out: ...


def fold(entries: Iterable[T], first: Fold[T, V], *others: Fold[T, object]) -> V:
    """Step every fold through the entries in a single pass, and give the first one's view."""
    steps = tuple(each.step for each in (first, *others))
    for entry in entries:
        for step in steps:
            step(entry)
    return first.view()


def omission(entry: object) -> tuple[str, int] | None:
    """Why this entry makes whatever is folded from its stream incomplete, and by how many lines."""
    if isinstance(entry, Problem):
        return ("damaged", 1) if entry.is_damage else None
    if isinstance(entry, LossRecorded):
        return "lost", entry.lines
    later_format = isinstance(entry, StreamOpened) and entry.format > FORMAT
    return ("unknown", 1) if later_format or isinstance(entry, UnknownEvent) else None
