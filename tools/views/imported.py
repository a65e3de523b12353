"""An import: its progress, and what it added."""

from pathlib import Path
from typing import Self

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from runtally.drivers.imports import ImportResult
from runtally.drivers.tables import is_workbook, text_lines
from runtally.tools.output import inert, warn
from runtally.tools.views.terminal import console, facts, text

_SHOWN_LINES = 10
_ROWS = {
    "added": ("Added", "dispatch", "dispatches"),
    "corrected": ("Corrected", "row changed a response's usage", "rows changed a response's usage"),
    "merged": ("Merged", "row repeats a journalled response", "rows repeat a journalled response"),
    "known": ("Known", "row was imported before", "rows were imported before"),
    "not_calls": ("Passed over", "row is not a call", "rows are not calls"),
    "unreadable": (
        "Unreadable",
        "line, so totals are incomplete",
        "lines, so totals are incomplete",
    ),
}


class ImportBar:
    """On standard error, and only where that is a terminal."""

    def __enter__(self) -> Self:
        out = console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=out,
            transient=True,
            disable=not out.is_terminal,
        )
        self._task = self._bar.add_task("reading the journal", total=None)
        self._file: Path | None = None
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def __call__(self, file: Path, line: int) -> None:
        if self._bar.disable:
            return
        if file is not self._file:
            self._file = file
            total = None if is_workbook(file) else sum(1 for _ in text_lines(file))
            self._bar.reset(self._task, total=total, description=inert(file.name)[:30])
        self._bar.update(self._task, completed=line)


def warn_of_unreadable(imported: ImportResult) -> None:
    for each in imported.unreadable[:_SHOWN_LINES]:
        warn(f"warning: {each.file}, line {each.line}: {each.reason}.")
    if (more := imported.rows["unreadable"] - _SHOWN_LINES) > 0:
        warn(f"warning: {more:,} more cannot be read. `runtally import --json` lists the lines.")


def imported_view(imported: ImportResult) -> list[RenderableType]:
    rows = [
        (label, f"{count:,} {one if count == 1 else many}")
        for kind, (label, one, many) in _ROWS.items()
        if (count := imported.rows[kind]) or kind == "added"
    ]
    if imported.run_id:
        rows += [("Run", imported.run_id), ("Next", f"runtally economics {imported.run_id}")]
    return [text(f"Imported {Path(imported.path).absolute().name}", "bold"), facts(rows)]
