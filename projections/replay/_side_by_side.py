"""The slides of players who shared a world, on one timeline."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from heapq import merge
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from runtally.journal.events import Event, RunStarted, ScreenObserved
from runtally.projections.replay._recording import Recording
from runtally.projections.replay._steps import Slide, slides


class Look(NamedTuple):
    """A slide and its time. `again` counts the player's earlier looks since its last step."""

    at: datetime
    slide: Slide
    again: int = 0


def is_shared(read: Sequence[Recording]) -> bool:
    return any(isinstance(e, RunStarted) and e.shared_with for r in read for e in r.entries)


def side_by_side(read: Sequence[Recording]) -> list[Look]:
    """Every look that any player took, in the order of time."""
    return list(merge(*map(_looks, read), key=lambda look: look.at))


def _looks(recording: Recording) -> Iterator[Look]:
    known = [entry for entry in recording.entries if isinstance(entry, Event)]
    screens: dict[int, list[ScreenObserved]] = {}
    for event in known:
        if isinstance(event, ScreenObserved):
            screens.setdefault(event.step, []).append(event)
    for slide in slides(recording):
        if not (seen := screens.get(slide.step)):
            yield Look(next((e for e in known if e.seq >= slide.seq), known[-1]).at, slide)
            continue
        yield Look(seen[0].at, replace(slide, after=seen[0].frame))
        for again, (last, screen) in enumerate(pairwise(seen), 1):
            watching = replace(slide, words="watch the others", why=None, spot=None)
            later = replace(watching, seq=last.seq + 1, before=last.frame, after=screen.frame)
            yield Look(screen.at, later, again)
