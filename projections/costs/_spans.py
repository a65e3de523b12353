"""Splitting a stretch of a stream into what can be summed apart and what must wait its turn.

Most dispatches start and end within any long stretch, and need nothing from outside it.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec import Struct

from runtally.journal.events import (
    DispatchEnded,
    DispatchMetered,
    DispatchStarted,
    Event,
    RateRecorded,
    RowMerged,
)
from runtally.projections.costs._dispatches import dispatch_id_in


class Span(Struct):
    """`ids` are the dispatches that were taken out, and `rest` has the other events, in order.

    `ends` has the number of the event that ended each of `ids`. `last` is the last event that is
    not in `rest`.
    """

    ids: list[str]
    ends: list[int]
    rest: list[Event]
    last: Event | None


def split_span(
    blocks: Iterable[list[Event]], take: Callable[[DispatchStarted, DispatchEnded], object]
) -> Span | None:
    """Hands `take` each whole dispatch. None if the stretch can only be understood in order."""
    started: dict[str, DispatchStarted] = {}
    metered: dict[str, list[Event]] = {}
    ids, ends, rest, starts = list[str](), list[int](), list[Event](), 0
    last: Event | None = None
    for event in (event for block in blocks for event in block):
        if type(event) is DispatchStarted:
            started[event.dispatch_id] = event
            starts += 1
        elif type(event) is DispatchEnded and (key := event.dispatch_id) in started:
            seen = metered.pop(key, None) if metered else None
            if seen and not event.usage:  # The pairing fills it in from what was metered.
                rest += [started.pop(key), *seen, event]
                starts -= 1
            else:
                take(started.pop(key), event)
                ids.append(key)
                ends.append(event.seq)
                last = event
        elif type(event) is DispatchMetered and event.dispatch_id in started:
            metered.setdefault(event.dispatch_id, []).append(event)
        elif type(event) is RowMerged:  # An import has many, and nothing depends on them.
            last = event
        elif type(event) is RateRecorded or dispatch_id_in(event) in started:
            return None
        else:
            rest.append(event)
    taken = set(ids)
    rest += [*started.values(), *(event for seen in metered.values() for event in seen)]
    parts = DispatchStarted, DispatchMetered, DispatchEnded
    doubled = any(isinstance(event, parts) and event.dispatch_id in taken for event in rest)
    if doubled or starts != len(taken) + len(started):
        return None
    return Span(ids, ends, sorted(rest, key=attrgetter("seq")), last)
