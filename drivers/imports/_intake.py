"""What the rows of a log add to a journal that may know of them already."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.imports._amendments import correction, fuller_record, withdrawal
from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._names import named_rows
from runtally.drivers.imports._rows import LogFile, LogRow, digest
from runtally.drivers.usage import UNKNOWN_FIELD
from runtally.journal import RUNS
from runtally.journal.events import (
    DispatchCorrected,
    LineRejected,
    LineRestored,
    RowLeftOpen,
    RowMerged,
)
from runtally.projections.costs import Dispatch
from runtally.projections.records import Kind
from runtally.projections.wording import counted

MAX_NAMED_LINES = 1000
_NAMED_DOUBTS = 5


class Unreadable(Struct, frozen=True):
    file: str
    line: int
    reason: str


class Intake:
    """`counts` says what became of the rows."""

    def __init__(self, known: Known, batches: Batches, stream: str) -> None:
        self._known, self._batches, self._stream = known, batches, stream
        self.counts: Counter[str] = Counter()
        self.unreadable: list[Unreadable] = []
        self._warnings: list[str] = []
        self._doubts: Counter[str] = Counter()
        self._seen_in: set[str] = set()  # the streams that knew some of the rows

    def read(self, log: LogFile, progress: Callable[[Path, int], None]) -> None:
        known = self._known
        rejected = known.state_of(self._stream).rejected
        fixed = {key: each for key, each in rejected.items() if each.stage == log.stage}
        last_call, settled_line, open_lines = "", 0, defaultdict(list)
        for event in (
            each for state in known.imports.values() for each in state.left_open.values()
        ):
            open_lines[event.line].append(event)
        for key, row in named_rows(log, known.counted):
            settled_line = row.line
            if row.call:
                if row.supersedes:
                    self._discard(last_call)
                for event in open_lines.get(row.line, ()):
                    self._withdraw_if_cut(event, row)
                self._take(key, row, row.call)
                last_call = key
            elif not row.problem:
                self.counts["not_calls"] += 1
            elif known.counted(key):  # under an alias, in spite of its bad bytes
                self.counts["known"] += 1
                last_call = key
            else:
                fixed.pop(key, None)
                if known.row(key):  # A copy cut off in this line says nothing new of it.
                    settled_line -= 1
                self._reject(log, key, row.line, row.problem)
            self._batches.flush_if_full()
            progress(log.file.path, row.line)
        for key, each in fixed.items():
            if each.line <= settled_line:  # An older, shorter copy says nothing of later lines.
                self._batches.add(self._stream, LineRestored(row=key))

    def warnings(self) -> list[str]:
        said, imports = list(self._warnings), self._known.imports
        for doubt, calls in self._doubts.most_common(_NAMED_DOUBTS):
            floor = f"The cost of {counted(calls, 'call')} is only a floor: {doubt}."
            free = " If that costs nothing, import the log with --map ignore=NAME for each name."
            said.append(floor + free if doubt.startswith(UNKNOWN_FIELD) else floor)
        for stream in sorted(self._seen_in):
            if stream in imports and not imports[stream].checked:
                said.append(
                    "Release 0.1 imported some of these rows, and did not check them for unknown "
                    "fields, stale snapshots or reused ids. To have them checked, run `runtally "
                    f"import --undo {RUNS.id_of(stream)} --author NAME --reason TEXT` first."
                )
        return said

    def _reject(self, log: LogFile, key: str, line: int, reason: str) -> None:
        self.counts["unreadable"] += 1
        if len(self.unreadable) < MAX_NAMED_LINES:
            self.unreadable.append(Unreadable(log.file.path.name, line, reason))
        if not self._known.row(key):
            rejected = LineRejected(row=key, stage=log.stage, line=line, reason=reason)
            self._batches.add(self._stream, rejected)

    def _take(self, key: str, row: LogRow, call: Dispatch) -> None:
        before = self._known.row(key)
        if before and before.kind not in (Kind.OPEN, Kind.REJECTED):
            self.counts["known"] += 1
            self._seen_in.add(before.stream)
            return
        started, ended = (
            replace(call.started, dispatch_id=key),
            replace(call.ended, dispatch_id=key),
        )
        for usage in ended.usage:
            if usage.caveats:
                self._doubts.update(usage.caveats)
        if before and before.kind == Kind.OPEN:  # An import was killed between its two events.
            self._batches.add(before.stream, ended)
            self.counts["added"] += 1
        elif held := self._known.same_call(self._stream, Dispatch(started, ended)):
            news = fuller_record(held, Dispatch(started, ended), "a log")
            if news:
                self._correct(held.stream, news)
            into = None if held.stream == self._stream else held.stream
            self._batches.add(self._stream, RowMerged(row=key, into=into))
            self.counts["corrected" if news else "merged"] += 1
        else:
            self._batches.add(self._stream, started, ended)
            self.counts["added"] += 1
            if not row.ended:
                self._leave_open(key, row)

    def _leave_open(self, key: str, row: LogRow) -> None:
        """Many files end so for good, and their last row must not wait for ever."""
        text = _text(row)
        event = RowLeftOpen(row=key, line=row.line, chars=len(text), digest=_digest(text))
        self._batches.add(self._stream, event)
        if text[-1:].isdigit():
            self._warnings.append(
                f"Line {row.line} has no line end. It was counted, and if it is still being "
                "written, the next import will replace it."
            )

    def _withdraw_if_cut(self, event: RowLeftOpen, row: LogRow) -> None:
        text, held = _text(row), self._known.row(event.row)
        goes_on = len(text) > event.chars and _digest(text[: event.chars]) == event.digest
        if goes_on and held and held.dispatch and held.kind == Kind.ENDED:
            reason = "its line was not finished when it was read"
            self._batches.add(held.stream, withdrawal(held.dispatch, "import", reason))

    def _discard(self, row: str) -> None:
        held = self._known.row(row)
        if (
            held
            and (call := held.dispatch)
            and call.ended.outcome == "completed"
            and call.ended.usage
        ):
            after = replace(call.ended, outcome="discarded")
            self._correct(
                held.stream, correction(call, after, "import", "a later attempt replaced it")
            )

    def _correct(self, stream: str, event: DispatchCorrected) -> None:
        by_import = None if stream == self._stream else RUNS.id_of(self._stream)
        self._batches.add(stream, replace(event, by_import=by_import))


def _text(row: LogRow) -> str:
    return "\x1f".join(row.cells)


def _digest(text: str) -> str:
    return digest(text.encode(errors="surrogateescape")).hex()
