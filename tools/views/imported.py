"""An import: its progress, and what it added."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Group, RenderableType
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn

from runtally.drivers.imports import ImportResult
from runtally.tools.output import inert, warn
from runtally.tools.views.progress import progress_bar
from runtally.tools.views.terminal import facts, text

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


@contextmanager
def import_bar() -> Iterator[
    tuple[Callable[[Path, int | None], None], Callable[[Path, int], None]]
]:
    def on_file(file: Path, lines: int | None) -> None:
        bar.reset(task, total=lines, description=inert(file.name)[:30])

    def on_line(file: Path, line: int) -> None:
        if not bar.disable:
            bar.update(task, completed=line)

    name = TextColumn("{task.description}", markup=False)
    with progress_bar(name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()) as bar:
        task = bar.add_task("reading the journal", total=None)
        yield on_file, on_line


def warn_of_unreadable(imported: ImportResult) -> None:
    for each in imported.unreadable[:_SHOWN_LINES]:
        warn(f"warning: {each.file}, line {each.line}: {each.reason}.")
    if (more := imported.rows["unreadable"] - _SHOWN_LINES) > 0:
        warn(f"warning: {more:,} more cannot be read. `runtally import --json` lists the lines.")


def imported_view(imported: ImportResult) -> RenderableType:
    rows = [
        (label, f"{count:,} {one if count == 1 else many}")
        for kind, (label, one, many) in _ROWS.items()
        if (count := imported.rows[kind]) or kind == "added"
    ]
    if imported.run_id:
        rows += [("Run", imported.run_id), ("Next", f"runtally economics {imported.run_id}")]
    return Group(text(f"Imported {Path(imported.path).absolute().name}", "bold"), facts(rows))
