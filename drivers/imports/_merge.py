"""What the rows of a log add to a journal that may know of them already."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._index import Index, JournalledCall
from runtally.drivers.imports._rows import LogFile, LogRow, digest
from runtally.journal import RUNS
from runtally.journal.events import (
    DispatchCorrected,
    DispatchEnded,
    DispatchWithdrawn,
    LineRejected,
    LineRestored,
    RowLeftOpen,
    RowMerged,
)
from runtally.projections.costs import Dispatch, says_more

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
        self.warnings: list[str] = []

    def read(self, log: LogFile, progress: Callable[[Path, int], None]) -> None:
        rejected = self._index.rejected[self._stream]
        fixed = {key: each for key, each in rejected.items() if each.stage == log.stage}
        last_call, settled_line, open_lines = "", 0, defaultdict(list)
        for event, held in self._index.left_open.values():
            open_lines[event.line].append((event, held))
        for key, row in self._index.named_rows(log):
            settled_line = row.line
            if row.call:
                if row.supersedes:
                    self._discard(last_call)
                if row.line in open_lines:
                    self._withdraw_if_cut(open_lines[row.line], row)
                self._take(key, row, row.call)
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

    def _take(self, key: str, row: LogRow, call: Dispatch) -> None:
        if self._index.knows(key):
            self.counts["known"] += 1
            return
        call = Dispatch(
            replace(call.started, dispatch_id=key), replace(call.ended, dispatch_id=key)
        )
        if held := self._index.same_call(self._stream, call):
            news = not held.by_hand and says_more(call, held.dispatch)
            if news:
                self._correct(held, call.ended, "a log has a fuller record of the same response")
            into = None if held.stream == self._stream else held.stream
            self._batches.add(self._stream, RowMerged(row=key, into=into))
            self.counts["corrected" if news else "merged"] += 1
        else:
            self._add(call)
            self.counts["added"] += 1
            if not row.ended:
                self._leave_open(key, row)

    def _leave_open(self, key: str, row: LogRow) -> None:
        """Many files end so for good, and their last row must not wait for ever."""
        text = _text(row)
        self._batches.add(
            self._stream,
            RowLeftOpen(row=key, line=row.line, chars=len(text), digest=_digest(text)),
        )
        if text[-1:].isdigit():
            self.warnings.append(
                f"Line {row.line} has no line end. It was counted, and if it is still being "
                "written, the next import will replace it."
            )

    def _withdraw_if_cut(
        self, earlier: list[tuple[RowLeftOpen, JournalledCall]], row: LogRow
    ) -> None:
        text = _text(row)
        for event, held in earlier:
            if len(text) > event.chars and _digest(text[: event.chars]) == event.digest:
                started, ended = held.dispatch.started, held.dispatch.ended
                reason = "its line was not finished when it was read"
                withdrawn = DispatchWithdrawn(
                    started=started, ended=ended, author="import", reason=reason
                )
                self._batches.add(held.stream, withdrawn)
                self._index.drop(held.stream, held.dispatch, for_good=True)

    def _discard(self, row: str) -> None:
        held = self._index.attempt(row)
        if held and held.dispatch.ended.outcome == "completed" and held.dispatch.ended.usage:
            after = replace(held.dispatch.ended, outcome="discarded")
            self._correct(held, after, "a later attempt replaced it")

    def _add(self, call: Dispatch) -> None:
        stream = self._index.half_written.pop(call.started.dispatch_id, None)
        if stream and stream not in self._index.withdrawn:
            self._batches.add(stream, call.ended)
        else:
            stream = self._stream
            self._batches.add(stream, call.started, call.ended)
        self._index.hold(JournalledCall(stream, call))

    def _correct(self, held: JournalledCall, after: DispatchEnded, reason: str) -> None:
        event = correction(held.dispatch, after, "import", reason)
        if held.stream != self._stream:
            event = replace(event, by_import=RUNS.id_of(self._stream))
        self._batches.add(held.stream, event)
        self._index.drop(held.stream, held.dispatch, for_good=False)
        self._index.hold(JournalledCall(held.stream, Dispatch(event.started, event.after)))


def correction(held: Dispatch, after: DispatchEnded, author: str, reason: str) -> DispatchCorrected:
    """It keeps the dispatch's own ids, and its place among its stream's rates."""
    started, before = held.started, held.ended
    after = replace(
        after, seq=before.seq, dispatch_id=started.dispatch_id, request_id=before.request_id
    )
    return DispatchCorrected(
        started=started, before=before, after=after, author=author, reason=reason
    )


def _text(row: LogRow) -> str:
    return "\x1f".join(row.cells)


def _digest(text: str) -> str:
    return digest(text.encode(errors="surrogateescape")).hex()
