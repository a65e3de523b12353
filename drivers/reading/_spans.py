"""Reading one stream quickly: in long spans, side by side, for as long as it is regular."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from typing import NamedTuple, TypeVar

from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._workers import each_stream, usable_cores
from runtally.journal import Entry, Head, head_near, sound_blocks
from runtally.journal.events import Event

P = TypeVar("P")
# Gives the part of an answer that a span's events make, or None if they must be taken in order.
SpanWork = Callable[[Iterable[list[Event]]], P | None]

MIN_SPAN_BYTES = 64 << 10
MAX_SPAN_BYTES = 32 << 20  # A span's ids are held together.
_SPANS_PER_CORE = 2  # in each round, after which their parts are joined and let go


class Until(NamedTuple):
    """Where to stop: at an offset, or at an event. With neither, at the end of the file."""

    offset: int | None = None
    seq: int | None = None

    def reached(self, head: Head) -> bool:
        at_offset = self.offset is not None and head.offset >= self.offset
        return at_offset or (self.seq is not None and head.seq >= self.seq)


END = Until()


class _Range(NamedTuple):
    source: Source
    start: Head
    end: int
    last_seq: int | None

    def size(self) -> int:
        return self.end - self.start.offset


def read_on(
    source: Source,
    head: Head,
    step: Callable[[Entry], object],
    work: SpanWork[P],
    join: Callable[[P], bool],
    *,
    until: Until = END,
    spread: bool = False,
) -> None:
    """From `head` on, each entry goes either to `step`, or through `work` to `join`.

    `join` may refuse a part, whose entries are then stepped. With `spread`, every core is used.
    """
    end = source.size() if until.offset is None else until.offset
    if end - head.offset >= MIN_SPAN_BYTES:
        if not (head.seq or step_on(source, head, step, Until(seq=1))):
            return
        while not until.reached(head) and _round(source, head, work, join, end, until.seq, spread):
            pass
    step_on(source, head, step, until)


def step_on(
    source: Source, head: Head, step: Callable[[Entry], object], until: Until = END
) -> bool:
    """Whether it got there before the file ended."""
    if head.seq and until.reached(head):
        return True
    for entry in source.scan(head):
        step(entry)
        if until != END and isinstance(entry, Event) and until.reached(head):
            return True
    return False


def _round(
    source: Source,
    head: Head,
    work: SpanWork[P],
    join: Callable[[P], bool],
    end: int,
    last_seq: int | None,
    spread: bool,
) -> bool:
    """Whether there may be more to read in this way."""
    ranges = list(_ranges(source, head, end, last_seq, usable_cores() if spread else 1))
    for each, (part, reached) in zip(
        ranges, each_stream(partial(_work_on, work), ranges), strict=True
    ):
        follows = (each.start.seq, each.start.hash, each.start.offset) == (
            head.seq,
            head.hash,
            head.offset,
        )
        if not follows or reached.seq == head.seq or part is None or not join(part):
            return False
        head.line += reached.seq - head.seq
        head.seq, head.hash = reached.seq, reached.hash
        head.offset, head.start = reached.offset, reached.start
    return bool(ranges)


def _ranges(
    source: Source, head: Head, end: int, last_seq: int | None, cores: int
) -> Iterator[_Range]:
    left, start = end - head.offset, copy(head)
    if left <= 0:
        return
    # As many for each core, and all of a size.
    count = -(-left // (MAX_SPAN_BYTES * cores)) * cores
    with source.open() as file:
        for number in range(1, min(count, 1 if cores == 1 else cores * _SPANS_PER_CORE) + 1):
            cut = head_near(file, head.offset + left * number // count) if number < count else None
            if cut is None or not start.offset < cut.offset <= end:
                yield _Range(source, start, min(end, start.offset + MAX_SPAN_BYTES), last_seq)
                return
            yield _Range(source, start, cut.offset, last_seq)
            start = cut


def _work_on(work: SpanWork[P], span: _Range) -> tuple[P | None, Head]:
    head = copy(span.start)
    with span.source.open() as file:
        return work(sound_blocks(file, head, span.end, span.last_seq)), head


def head_at(source: Source, seq: int) -> Head:
    """A head at or a little before that event, found by halving. What precedes it is not read."""
    found, low, high = Head(), 0, source.size()
    with source.open() as file:
        while high - low > MIN_SPAN_BYTES:
            middle = (low + high) // 2
            if (head := head_near(file, middle)) and head.seq <= seq:
                found, low = head, middle
            else:
                high = middle
    return found
