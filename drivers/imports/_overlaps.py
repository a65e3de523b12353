"""Records of the same calls that share no response id: a session's total, and a likely double."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from runtally.drivers.imports._amendments import correction
from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._rows import LogRow, digest, named
from runtally.drivers.logs import NOTHING, total_id
from runtally.drivers.reading import Index
from runtally.journal.events import RowMerged
from runtally.projections.costs import ROW_PREFIX, Dispatch, shape_of, tokens_in
from runtally.projections.labels import MAX_LABELS
from runtally.projections.records import Record, loose_shape

DOUBLE = "duplicate", "likely"  # the label
_NEAR = timedelta(minutes=10)


class Sessions:
    """An agent prints a session's total and logs its calls. Given both, the calls count."""

    def __init__(self, known: Known, batches: Batches) -> None:
        self._known, self._batches, self._seen = known, batches, set[str]()
        self.replaced = 0

    def note_call(self, session: str) -> None:
        if session in self._seen or self._known.row(mark := _mark(session)):
            self._seen.add(session)
            return
        batches = self._batches
        batches.add(batches.stream, RowMerged(row=mark))
        for held in self._known.with_response(batches.stream, total_id(session)):
            if (total := held.dispatch) and not held.by_hand:
                nothing = replace(
                    total.ended, usage=(replace(NOTHING, summed=True),), usage_final=True
                )
                reason = "a log lists the calls that it summed"
                batches.correct(held.stream, correction(total, nothing, "import", reason))
                batches.merged(_mark(f"{session} {held.id}"), held.stream)
                self.replaced += 1

    def calls_of(self, total: LogRow) -> Record | None:
        """One record that shows the total's calls to be in the journal."""
        marked = self._known.row(_mark(total.session)) if total.session else None
        calls = (named(part.call, ROW_PREFIX) for part in total.parts if part.call)
        held = (self._known.same_call(self._batches.stream, call) for call in calls)
        return marked or next(filter(None, held), None)


def _mark(session: str) -> str:
    """The id of a row that stands for all the calls of a session."""
    return ROW_PREFIX + digest(f"session {session}".encode(errors="replace")).hex()


class Doubles:
    """A logger may make up ids, so that only the counts and the time show a recorded call."""

    def __init__(self, index: Index) -> None:
        self._index, self._any = index, index.has_shapes()
        self._paired = set[tuple[str, str]]()
        self.count = 0

    def note_pair(self, held: Record) -> None:
        if held.shape:
            self._paired.add((held.stream, held.id))

    def flagged(self, call: Dispatch, *, by_format: bool) -> Dispatch:
        for held in self._alike(call, by_format=by_format) if self._any else ():
            if (held.stream, held.id) not in self._paired:
                self.note_pair(held)
                self.count += 1
                others = list((call.started.labels or {}).items())[: MAX_LABELS - 1]
                labels = dict(sorted([*others, DOUBLE]))
                return Dispatch(replace(call.started, labels=labels), call.ended)
        return call

    def _alike(self, call: Dispatch, *, by_format: bool) -> Iterator[Record]:
        if not (shape := shape_of(call)):
            return
        yield from self._index.shaped(shape, call.at, _NEAR)
        # Release 0.1 had no readers, so it may have known this call by another row or id.
        for held in self._index.shaped(loose_shape(call), call.at, _NEAR) if by_format else ():
            if held.dispatch and _inputs(held.dispatch) & _inputs(call):
                yield held


def _inputs(call: Dispatch) -> set[int]:
    """With the cache, and without."""
    return {n for u in call.ended.usage for n in (u.input, tokens_in(u) - u.output)} - {0}
