"""What one row of a log adds to a journal that may know of it already."""

from collections import Counter

from msgspec.structs import replace

from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._index import ROW_PREFIX, Held, Index
from runtally.journal.events import DispatchCorrected, DispatchEnded, RowMerged
from runtally.projections.costs import Dispatch


class Merger:
    """`counts` says what became of the rows: `added`, `corrected`, `merged` or `known`."""

    def __init__(self, index: Index, batches: Batches, stream: str) -> None:
        self._index, self._batches, self._stream = index, batches, stream
        self.counts: Counter[str] = Counter()

    def take(self, row: str, call: Dispatch) -> None:
        if self._index.knows(row):
            self.counts["known"] += 1
        elif held := self._index.response(self._stream, call.ended.response_id):
            news = _is_news(held.dispatch, call.ended)
            if news:
                self._correct(held, call.ended, "a later row of a log has the same response id")
            self._batches.add(self._stream, RowMerged(row=row))
            self.counts["corrected" if news else "merged"] += 1
        else:
            self._add(row, call)
            self.counts["added"] += 1

    def discard(self, row: str) -> None:
        held = self._index.attempt(row)
        if held and held.dispatch.ended.outcome == "completed" and held.dispatch.ended.usage:
            after = replace(held.dispatch.ended, outcome="discarded")
            self._correct(held, after, "a later attempt replaced it")

    def _add(self, row: str, call: Dispatch) -> None:
        started, ended = (
            replace(call.started, dispatch_id=row),
            replace(call.ended, dispatch_id=row),
        )
        if stream := self._index.half_written.pop(row, None):
            self._batches.add(stream, ended)
        else:
            self._batches.add(stream := self._stream, started, ended)
        self._index.hold(stream, Dispatch(started, ended))

    def _correct(self, held: Held, after: DispatchEnded, reason: str) -> None:
        started, before = held.dispatch.started, held.dispatch.ended
        after = replace(after, dispatch_id=started.dispatch_id, request_id=before.request_id)
        correction = DispatchCorrected(
            started=started, before=before, after=after, author="import", reason=reason
        )
        self._batches.add(held.stream, correction)
        self._index.hold(held.stream, Dispatch(started, after))


def _is_news(held: Dispatch, logged: DispatchEnded) -> bool:
    if not held.started.dispatch_id.startswith(ROW_PREFIX):  # What was seen on the wire stands.
        return held.kind != "measured" and logged.usage_final
    facts = ("usage", "outcome", "status", "tier", "region", "reported_usd")
    return any(getattr(held.ended, fact) != getattr(logged, fact) for fact in facts)
