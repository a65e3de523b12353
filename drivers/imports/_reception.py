"""Taking in each file of an import: the run that it continues, and its unreadable lines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from msgspec import Struct

from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._intake import Intake
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._logs import Closed, Item, Opened, read_log
from runtally.drivers.imports._names import named_rows
from runtally.drivers.imports._paths import Found
from runtally.drivers.imports._rows import ImportOptions, LogRow, digest
from runtally.journal.events import LineRejected, LineRestored, SourceOpened

MAX_NAMED = 1000
# How far into a file to look for the row that an earlier import of it began with.
_FIRST_NAMES = 400
_Named = tuple[str, LogRow]


class Unreadable(Struct, frozen=True):
    file: str
    line: int
    reason: str


class Reception:
    def __init__(
        self, known: Known, batches: Batches, intake: Intake, hints: ImportOptions
    ) -> None:
        self._known, self._batches, self._intake, self._hints = known, batches, intake, hints
        states = list(reversed(known.imports.items()))
        # The stream of each file, by its first call, or by its path if it had only bad lines.
        self._streams = {e.file: s for s, state in states for e in state.rejected.values()}
        self._streams |= {row: s for s, state in states for row in state.first_rows}
        self._streams.pop(None, None)
        self._closed = Closed()
        self.files: list[SourceOpened] = []
        self.passed_over: list[Found] = []
        self.unreadable: list[Unreadable] = []
        self.formats: set[str] = set()
        self.fields: dict[str, str] = {}

    def take(
        self,
        items: Iterator[Item],
        files: Sequence[Found],
        stamps: Mapping[Found, str | None],
        on_file: Callable[[Path, int | None], None],
        progress: Callable[[Path, int], None],
    ) -> None:
        # A new stage may sort before those that are known, and belongs to their run.
        stages = (self._stream_of_stage(found) for found in files if found.stage and self._streams)
        self._batches.stream = next(filter(None, stages), self._batches.stream)
        for opened in cast(Iterator[Opened], items):
            on_file(opened.found.path, opened.lines)
            self._take_file(opened, items, stamps.get(opened.found), progress)

    def warnings(self) -> list[str]:
        said = [f"{f.path} is not a log, and was passed over." for f in self.passed_over if f.named]
        if self._hints.maps_usage and self.formats:
            said.append(
                f"This looks like {' and '.join(sorted(self.formats))}, which needs no --map. "
                "With it, each row is taken as one call, and rows that repeat others count twice."
            )
        return said

    def _take_file(
        self,
        opened: Opened,
        items: Iterator[Item],
        stamp: str | None,
        progress: Callable[[Path, int], None],
    ) -> None:
        found, known, batches, intake = opened.found, self._known, self._batches, self._intake
        path = str(found.path.absolute())
        firsts, rows = self._first_rows(found, self._rows(items))
        stream = self._stream_of([*firsts, path])
        source = SourceOpened(
            path=path,
            sha256=opened.sha256,
            size_bytes=opened.size,
            first_row=next(iter(firsts), None),
            checked=True,
        )
        batches.begin(stream or batches.stream, source if opened.sha256 else None)
        # Release 0.1 did not say which file a line was of.
        names = {*firsts, path, *([None] if stream or found.stage else [])}
        rejected = known.state_of(batches.stream).rejected.items()
        fixed = {key: e for key, e in rejected if e.stage == found.stage_name and e.file in names}
        cut_at, settled = 0, True
        intake.begin()
        for key, row in rows:
            if not row.problem or known.counted(key):  # maybe under an alias, despite bad bytes
                intake.take(key, row)
            else:
                fixed.pop(key, None)
                settled, cut_at = False, row.line if known.row(key) else 0
                self._reject(found, source.first_row or path, key, row.line, row.problem)
            batches.flush_if_full()
            progress(found.path, row.line)
        closed = self._closed
        # An older copy says nothing of later lines, nor of one that it is cut off in.
        last_line = closed.last_line - (cut_at == closed.last_line)
        for key in (key for key, each in fixed.items() if each.line <= last_line):
            batches.add(batches.stream, LineRestored(row=key))
        if not closed.is_log:
            self.passed_over.append(found)
        elif opened.sha256:
            self.files.append(source)
        # Rows that another import holds must be read again if that one is withdrawn.
        if stamp and settled and opened.has_calls and not intake.leans_on_others:
            batches.stamp(stamp)
        if firsts:
            self._streams.setdefault(firsts[0], batches.stream)
        intake.counts["not_calls"] += closed.not_calls
        self.formats.update(closed.formats)
        self.fields = self.fields or dict(opened.fields)

    def _rows(self, items: Iterator[Item]) -> Iterator[LogRow]:
        for item in items:
            if isinstance(item, Closed):
                self._closed = item
                return
            if isinstance(item, LogRow):
                yield item

    def _first_rows(
        self, found: Found, rows: Iterator[LogRow]
    ) -> tuple[list[str], Iterator[_Named]]:
        """The names of the first calls, and all the rows with their ids."""
        named = named_rows(rows, found.stage_name, self._known.counted)
        firsts, held = list[str](), list[_Named]()
        for key, row in named:
            held.append((key, row))
            if row.call or self._known.counted(key):
                firsts += (*_lasting_name(row), key)
            if len(firsts) >= _FIRST_NAMES:
                break
        return firsts, chain(held, named)

    def _stream_of(self, names: list[str]) -> str | None:
        return next(filter(None, map(self._streams.get, names)), None)

    def _stream_of_stage(self, found: Found) -> str | None:
        rows = self._rows(read_log(found, self._hints, alone=False))
        return self._stream_of(self._first_rows(found, rows)[0])

    def _reject(self, found: Found, file: str, key: str, line: int, reason: str) -> None:
        self._intake.counts["unreadable"] += 1
        if len(self.unreadable) < MAX_NAMED:
            self.unreadable.append(Unreadable(found.path.name, line, reason))
        if not self._known.row(key):
            event = LineRejected(
                row=key, stage=found.stage_name, file=file, line=line, reason=reason
            )
            self._batches.add(self._batches.stream, event)


def _lasting_name(row: LogRow) -> Iterator[str]:
    """An agent's row, and so its id, changes as the answer grows. Its session and answer do not."""
    if row.session and row.call and (response_id := row.call.ended.response_id):
        yield digest(ascii((row.session, response_id)).encode()).hex()
