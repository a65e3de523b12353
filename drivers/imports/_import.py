"""Importing one log. Rows are known by their content, so its name and length do not matter."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from hashlib import file_digest
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from runtally.drivers.imports._attempts import FOLDER, attempt_files
from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._index import Index
from runtally.drivers.imports._merge import Merger
from runtally.drivers.imports._rows import ImportOptions, LogFile, LogRow
from runtally.drivers.imports._usage_logs import usage_log
from runtally.drivers.reading import sources
from runtally.drivers.system import new_run_id, this_runner
from runtally.journal import BadInput, Journal
from runtally.journal.events import Event, LineRejected, LineRestored, RunStarted, SourceOpened

MAX_NAMED_LINES = 1000
# How far into a file to look for the row that an earlier import of it began with.
_FIRST_ROWS = 200

OnProgress = Callable[[Path, int], None]


class Unreadable(Struct, frozen=True):
    file: str
    line: int
    reason: str


class ImportResult(Struct):
    """`rows` counts each row once: added, corrected, merged, known, not_calls or unreadable."""

    path: str
    run_id: str | None = None
    files: list[dict[str, object]] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    unreadable: list[Unreadable] = field(default_factory=list)


def import_log(
    journal: Journal, path: Path, hints: ImportOptions, progress: OnProgress = lambda *_: None
) -> ImportResult:
    """`progress` is told each file and line as it is read."""
    files = log_files(path, hints)
    with ExitStack() as stack:
        index = stack.enter_context(closing(Index()))
        firsts = [_first_rows(index, file) for file in files]
        if not any(firsts):
            raise _no_calls(path, files)
        stack.enter_context(journal.lock("runs/.import.lock"))
        for source in sources(journal, "runs"):
            index.load(source)
        earlier = (index.streams.get(row) for rows in firsts for row in rows)
        stream = next(filter(None, earlier), None) or f"runs/{new_run_id()}"
        opened = [_opened(file, rows) for file, rows in zip(files, firsts, strict=True)]
        started = RunStarted(kind="import", subject=path.absolute().name, runner=this_runner())
        opening: list[Event] = [started, *opened]
        reader = _Reader(index, Batches(journal, index, stream, opening, stack), stream, progress)
        for file in files:
            reader.read(file)
        reader.batches.finish()
    kinds = ("added", "corrected", "merged", "known", "not_calls", "unreadable")
    return ImportResult(
        path=str(path),
        run_id=stream.removeprefix("runs/") if journal.path(stream).exists() else None,
        files=[{"path": o.path, "sha256": o.sha256, "size_bytes": o.size_bytes} for o in opened],
        rows={kind: reader.merger.counts[kind] for kind in kinds},
        unreadable=reader.unreadable,
    )


def log_files(path: Path, hints: ImportOptions) -> list[LogFile]:
    if not (path.is_dir() or path.is_file()):
        why = "it is not a file or a folder" if path.exists() else "there is no such file"
        raise BadInput(f"Cannot read {path}: {why}. Check the path.", code="unreadable")
    whole = path.resolve()
    if path.is_dir() or whole.parent.name == FOLDER:
        return attempt_files(whole, hints)
    return [usage_log(path, hints)]


class _Reader:
    def __init__(self, index: Index, batches: Batches, stream: str, progress: OnProgress) -> None:
        self._index, self._stream, self._progress = index, stream, progress
        self.batches, self.merger = batches, Merger(index, batches, stream)
        self.unreadable: list[Unreadable] = []

    def read(self, file: LogFile) -> None:
        rejected = self._index.rejected[self._stream]
        mended = {key: each for key, each in rejected.items() if each.stage == file.stage}
        last_call, settled_line = "", 0
        for key, row in _named(self._index, file):
            # A copy cut off in this line was seen before, and says nothing new about it.
            settled_line = row.line - bool(row.problem and self._index.knows(key))
            if row.call:
                if row.supersedes:
                    self.merger.discard(last_call)
                self.merger.take(key, row.call)
                last_call = key
            elif row.problem:
                mended.pop(key, None)
                self._reject(file, key, row.line, row.problem)
            else:
                self.merger.counts["not_calls"] += 1
            self.batches.flush_if_full()
            self._progress(file.path, row.line)
        for key, each in mended.items():
            if each.line <= settled_line:  # An older, shorter copy says nothing of later lines.
                self.batches.add(self._stream, LineRestored(row=key))

    def _reject(self, file: LogFile, key: str, line: int, reason: str) -> None:
        self.merger.counts["unreadable"] += 1
        if len(self.unreadable) < MAX_NAMED_LINES:
            self.unreadable.append(Unreadable(file.path.name, line, reason))
        if not self._index.knows(key):
            rejected = LineRejected(row=key, stage=file.stage, line=line, reason=reason)
            self.batches.add(self._stream, rejected)


def _named(index: Index, file: LogFile) -> Iterator[tuple[str, LogRow]]:
    index.forget_names()
    for row in file.rows():
        response_id = row.call.ended.response_id if row.call else None
        yield index.name_row(file.stage, row.digest, response_id), row


def _first_rows(index: Index, file: LogFile) -> list[str]:
    return list(islice((key for key, row in _named(index, file) if row.call), _FIRST_ROWS))


def _opened(file: LogFile, first_rows: list[str]) -> SourceOpened:
    with file.path.open("rb") as content:
        return SourceOpened(
            path=str(file.path.absolute()),
            sha256=file_digest(content, "sha256").hexdigest(),
            size_bytes=content.tell(),
            first_row=first_rows[0] if first_rows else None,
        )


def _no_calls(path: Path, files: list[LogFile]) -> BadInput:
    problems = (f" (line {r.line}: {r.problem})" for f in files for r in f.rows() if r.problem)
    return BadInput(
        f"No row of {path} is a call that can be read{next(problems, '')}. Nothing was imported; "
        "see `runtally import --help` for what a row needs.",
        code="no_calls",
    )
