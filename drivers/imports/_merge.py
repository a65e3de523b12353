"""What the rows of a log add to a journal that may know of them already."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._index import ROW_PREFIX, Index, JournalledCall
from runtally.drivers.imports._rows import LogFile
from runtally.journal.events import (
    DispatchCorrected,
    DispatchEnded,
    LineRejected,
    LineRestored,
    RowMerged,
)
from runtally.projections.costs import Dispatch

MAX_NAMED_LINES = 1000


class Unreadable(Struct, frozen=True):
    file: str
    line: int
    reason: str


class Merger:
    """`counts` says what became of the rows."""

    def __init__(self, index: Index, batches: Batches, stream: str) -> None:
        self._index, self._batches, self._stream = index, batches, stream
        self.counts: Counter[str] = Counter()
        self.unreadable: list[Unreadable] = []

    def read(self, log: LogFile, progress: Callable[[Path, int], None]) -> None:
        rejected = self._index.rejected[self._stream]
        fixed = {key: each for key, each in rejected.items() if each.stage == log.stage}
        last_call, settled_line = "", 0
        for key, row in self._index.named_rows(log):
            settled_line = row.line
            if row.call:
                if row.supersedes:
                    self._discard(last_call)
                self._take(key, row.call)
                last_call = key
            elif not row.problem:
                self.counts["not_calls"] += 1
            elif self._index.counted(key):  # under an alias, in spite of its bad bytes
                self.counts["known"] += 1
                last_call = key
            else:
                fixed.pop(key, None)
                if self._index.knows(key):  # A copy cut off in this line says nothing new of it.
                    settled_line -= 1
                self._reject(log, key, row.line, row.problem)
            self._batches.flush_if_full()
            progress(log.file.path, row.line)
        for key, each in fixed.items():
            if each.line <= settled_line:  # An older, shorter copy says nothing of later lines.
                self._batches.add(self._stream, LineRestored(row=key))

    def _reject(self, log: LogFile, key: str, line: int, reason: str) -> None:
        self.counts["unreadable"] += 1
        if len(self.unreadable) < MAX_NAMED_LINES:
            self.unreadable.append(Unreadable(log.file.path.name, line, reason))
        if not self._index.knows(key):
            rejected = LineRejected(row=key, stage=log.stage, line=line, reason=reason)
            self._batches.add(self._stream, rejected)

    def _take(self, row: str, call: Dispatch) -> None:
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

    def _discard(self, row: str) -> None:
        held = self._index.attempt(row)
        if held and held.dispatch.ended.outcome == "completed" and held.dispatch.ended.usage:
            after = replace(held.dispatch.ended, outcome="discarded")
            self._correct(held, after, "a later attempt replaced it")

    def _add(self, row: str, call: Dispatch) -> None:
        started = replace(call.started, dispatch_id=row)
        ended = replace(call.ended, dispatch_id=row)
        if stream := self._index.half_written.pop(row, None):
            self._batches.add(stream, ended)
        else:
            stream = self._stream
            self._batches.add(stream, started, ended)
        self._index.hold(stream, Dispatch(started, ended))

    def _correct(self, held: JournalledCall, after: DispatchEnded, reason: str) -> None:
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
