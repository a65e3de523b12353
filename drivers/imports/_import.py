"""Importing logs. Rows are known by their content, so a file's name and length do not matter."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

from msgspec import Struct

from runtally.drivers.files import STDIN
from runtally.drivers.imports._batches import Batches, writing_to
from runtally.drivers.imports._intake import Intake
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._logs import Item, Opened, check_labels, read_log
from runtally.drivers.imports._paths import Found, files_in
from runtally.drivers.imports._reception import MAX_NAMED, Reception, Unreadable
from runtally.drivers.imports._rows import ImportOptions, LogRow
from runtally.drivers.reading import Index, Records, read_ahead
from runtally.drivers.system import new_run_id, this_runner
from runtally.journal import IMPORT_LOCK, RUNS, BadInput, Journal
from runtally.journal.events import Event, RunStarted
from runtally.projections.costs import Economics, Priced, Rates, Tally, TallyFold, economics
from runtally.projections.labels import BY_LABEL

_KINDS = ("added", "corrected", "merged", "known", "not_calls", "unreadable")


class ImportResult(Struct):
    """`rows` counts each row once: added, corrected, merged, known, not_calls or unreadable.

    `files` were read, `unchanged_files` need not be, and `skipped_files` are not logs.
    A dry run has `fields`, the log's name for each, and the `totals` that it would add.
    """

    path: str
    run_id: str | None
    files: list[dict[str, object]]
    rows: dict[str, int]
    unreadable: list[Unreadable]
    warnings: list[str]
    formats: list[str]
    unchanged_files: int
    skipped_files: list[str]
    likely_duplicates: int
    fields: dict[str, str] | None = None
    totals: Economics | None = None


def import_log(
    journal: Journal,
    given: Path | Sequence[Path],
    hints: ImportOptions,
    progress: Callable[[Path, int], None] = lambda *_: None,
    on_file: Callable[[Path, int | None], None] = lambda *_: None,
    dry_run: Rates | None = None,
) -> ImportResult:
    """`on_file` is told each file and how many lines it has, and `progress` the line it is at.

    With `dry_run`, nothing is written, and what would have been is priced at those rates.
    """
    paths = [given] if isinstance(given, Path) else given
    every = files_in(paths, journal.root)
    logs = [found for found in every if found.may_be_log]
    alone = len(paths) == 1 and all(found.named or found.stage for found in logs)
    stamps = {} if alone else {found: found.stamp(hints) for found in logs}
    held = _stamps_in(journal) if stamps else {}
    unchanged = {found: held[stamp] for found, stamp in stamps.items() if stamp and stamp in held}
    files = [found for found in logs if found not in unchanged]
    if files and not (alone or unchanged):
        check_labels(files, hints)
    with ExitStack() as stack:
        read = [read_log(each, hints, alone=alone, with_fields=bool(dry_run)) for each in files]
        items: Iterator[Item] = stack.enter_context(
            closing(read_ahead(read, sum(map(_size, files))))
        )
        if not unchanged:
            items = _from_a_call(paths, items, alone=len(files) == 1)
        if not dry_run:
            stack.enter_context(journal.lock(IMPORT_LOCK))
        index = stack.enter_context(Index(journal)).refresh()
        known = Known(index, stack.enter_context(Records()) if dry_run else None)
        new = RUNS.stream(new_run_id())
        trial = Priced(dry_run, TallyFold(new)) if dry_run else None
        write = partial(_try_out, trial) if trial else writing_to(index, stack)
        started = RunStarted(kind="import", subject=subject_of(paths), runner=this_runner())
        batches = Batches(
            write, known, started, next((s for s in unchanged.values() if s in known.imports), new)
        )
        intake = Intake(known, batches, index)
        reception = Reception(known, batches, intake, hints)
        reception.take(items, files, stamps, on_file, progress)
        batches.finish()
    labels = {f"{BY_LABEL}{name}": column for name, column in hints.label_columns.items()}
    passed_over = [*reception.passed_over, *(found for found in every if not found.may_be_log)]
    return ImportResult(
        path=str(paths[0]),
        run_id=RUNS.id_of(batches.stream) if journal.path(batches.stream).exists() else None,
        files=[
            {"path": o.path, "sha256": o.sha256, "size_bytes": o.size_bytes}
            for o in reception.files
        ],
        rows={kind: intake.counts[kind] for kind in _KINDS},
        unreadable=reception.unreadable,
        warnings=[*reception.warnings(), *intake.warnings()],
        formats=sorted(reception.formats),
        unchanged_files=len(unchanged),
        skipped_files=[str(found.path) for found in passed_over[:MAX_NAMED]],
        likely_duplicates=intake.doubles.count,
        fields=reception.fields | labels if trial else None,
        totals=economics(trial.view()) if trial else None,
    )


def subject_of(paths: Sequence[Path]) -> str:
    name = "standard input" if paths[0] == STDIN else paths[0].absolute().name
    return f"{name} and {len(paths) - 1:,} more" if len(paths) > 1 else name


def _size(found: Found) -> int:
    """A fork has no standard input, so that counts for less than nothing."""
    return found.path.stat().st_size if found.path != STDIN else -(1 << 62)


def _stamps_in(journal: Journal) -> dict[str, str]:
    with Index(journal) as index:
        imports = Known(index.refresh()).imports
    return {stamp: stream for stream, state in imports.items() for stamp in state.stamps}


def _try_out(trial: Priced[Tally], _stream: str, events: Sequence[Event]) -> None:
    for event in events:
        trial.step(event)


def _from_a_call(paths: Sequence[Path], items: Iterator[Item], *, alone: bool) -> Iterator[Item]:
    """Reads as far as a file with a call, so that wrong files do not touch the journal."""
    held, name, problem = [], "", ""
    for item in items:
        held.append(item)
        if isinstance(item, Opened):
            if item.has_calls:
                return chain(held, items)
            name = "" if item.found.path == paths[0] else f"{item.found.path.name}, "
        elif isinstance(item, LogRow) and not problem:
            problem = f" ({name}line {item.line}: {item.problem})"
            if alone:
                break
    where = paths[0] if len(paths) == 1 and paths[0] != STDIN else subject_of(paths)
    raise BadInput(
        f"No row of {where} is a call that can be read{problem}. Nothing was imported; "
        "see `runtally import --help` for what a row needs.",
        code="no_calls",
    )
