"""Importing one log. Rows are known by their content, so its name and length do not matter."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec import Struct

from runtally.drivers.files import InputFile, open_input
from runtally.drivers.imports._attempts import FOLDER, attempt_log, stage_paths
from runtally.drivers.imports._batches import Batches, writing_to
from runtally.drivers.imports._intake import Intake, Unreadable
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._names import named_rows
from runtally.drivers.imports._rows import ImportOptions, LogFile, LogRow
from runtally.drivers.imports._usage_logs import usage_log
from runtally.drivers.reading import Index, Records, read_ahead
from runtally.drivers.system import new_run_id, this_runner
from runtally.drivers.tables import ZIP
from runtally.journal import IMPORT_LOCK, RUNS, BadInput, Journal
from runtally.journal.events import Event, RunStarted, SourceOpened
from runtally.projections.costs import Economics, Priced, Rates, Tally, TallyFold, economics
from runtally.projections.labels import BY_LABEL

# How far into a file to look for the row that an earlier import of it began with.
_FIRST_ROWS = 200


class ImportResult(Struct):
    """`rows` counts each row once: added, corrected, merged, known, not_calls or unreadable.

    A dry run has `fields`, the log's name for each, and the `totals` that it would add.
    """

    path: str
    run_id: str | None
    files: list[dict[str, object]]
    rows: dict[str, int]
    unreadable: list[Unreadable]
    warnings: list[str]
    fields: dict[str, str] | None = None
    totals: Economics | None = None


def import_log(
    journal: Journal,
    path: Path,
    hints: ImportOptions,
    progress: Callable[[Path, int], None] = lambda *_: None,
    on_file: Callable[[Path, int | None], None] = lambda *_: None,
    dry_run: Rates | None = None,
) -> ImportResult:
    """`on_file` is told each file and how many lines it has, and `progress` each line read.

    With `dry_run`, nothing is written, and what would have been is priced at those rates.
    """
    with ExitStack() as stack:
        logs = _open_logs(path, hints, stack)
        _check_for_a_call(path, logs)
        if not dry_run:
            stack.enter_context(journal.lock(IMPORT_LOCK))
        index = stack.enter_context(Index(journal)).refresh()
        known = Known(index, stack.enter_context(Records()) if dry_run else None)
        # The first rows are read ahead, since they say which run this log continues.
        firsts = [_first_rows(known, log) for log in logs]
        began = {row: s for s, state in reversed(known.imports.items()) for row in state.first_rows}
        earlier = (began.get(row) for rows in firsts for row in rows)
        stream = next(filter(None, earlier), None) or RUNS.stream(new_run_id())
        opened = [_opened(log.file, rows) for log, rows in zip(logs, firsts, strict=True)]
        started = RunStarted(kind="import", subject=path.absolute().name, runner=this_runner())
        trial = Priced(dry_run, TallyFold(stream)) if dry_run else None
        write = partial(_try_out, trial) if trial else writing_to(index, stack)
        batches = Batches(write, known, stream, [started, *opened])
        intake = Intake(known, batches, stream)
        for log in logs:
            on_file(log.file.path, None if log.file.start.startswith(ZIP) else log.file.scan.lines)
            intake.read(log._replace(rows=partial(_rows_ahead, log)), progress)
        batches.finish()
        labels = {f"{BY_LABEL}{name}": column for name, column in hints.label_columns.items()}
        fields = logs[0].fields() | labels if trial else None
    kinds = ("added", "corrected", "merged", "known", "not_calls", "unreadable")
    return ImportResult(
        path=str(path),
        run_id=RUNS.id_of(stream) if journal.path(stream).exists() else None,
        files=[{"path": o.path, "sha256": o.sha256, "size_bytes": o.size_bytes} for o in opened],
        rows={kind: intake.counts[kind] for kind in kinds},
        unreadable=intake.unreadable,
        warnings=intake.warnings(),
        fields=fields,
        totals=economics(trial.view()) if trial else None,
    )


def _rows_ahead(log: LogFile) -> Iterator[LogRow]:
    rows = (row._replace(aliases=tuple(row.aliases)) if row.aliases else row for row in log.rows())
    return read_ahead(rows, log.file.size)


def _try_out(trial: Priced[Tally], _stream: str, events: Sequence[Event]) -> None:
    for event in events:
        trial.step(event)


def _open_logs(path: Path, hints: ImportOptions, stack: ExitStack) -> list[LogFile]:
    if not (path.is_dir() or path.is_file()):
        why = "it is not a file or a folder" if path.exists() else "there is no such file"
        raise BadInput(f"Cannot read {path}: {why}. Check the path.", code="unreadable")
    whole = path.resolve()
    if path.is_dir() or whole.parent.name == FOLDER:
        return [attempt_log(stack.enter_context(open_input(p)), hints) for p in stage_paths(whole)]
    return [usage_log(stack.enter_context(open_input(path)), hints)]


def _check_for_a_call(path: Path, logs: list[LogFile]) -> None:
    """Reads as far as the first call, so that a wrong file does not touch the journal."""
    problem = ""
    for row in (row for log in logs for row in log.rows()):
        if row.call:
            return
        if row.problem and not problem:
            problem = f" (line {row.line}: {row.problem})"
    raise BadInput(
        f"No row of {path} is a call that can be read{problem}. Nothing was imported; "
        "see `runtally import --help` for what a row needs.",
        code="no_calls",
    )


def _first_rows(known: Known, log: LogFile) -> list[str]:
    calls = (key for key, row in named_rows(log, known.counted) if row.call or known.counted(key))
    return list(islice(calls, _FIRST_ROWS))


def _opened(file: InputFile, first_rows: list[str]) -> SourceOpened:
    return SourceOpened(
        path=str(file.path.absolute()),
        sha256=file.scan.sha256,
        size_bytes=file.size,
        first_row=first_rows[0] if first_rows else None,
        checked=True,
    )
