"""An import or a merge: its progress, and what it added."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Group, RenderableType
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn

from runtally.drivers.imports import ImportResult, MergeResult, Undone
from runtally.projections.wording import counted
from runtally.tools.output import inert, warn
from runtally.tools.paths import next_command
from runtally.tools.views.economics import economics_view
from runtally.tools.views.progress import progress_bar
from runtally.tools.views.terminal import facts, heading, text, to_copy

_SHOWN_LINES, _SHOWN_FILES = 10, 3
_CONFLICT = "that both journals corrected by hand, or imported under different flags"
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
            bar.update(task, completed=line, refresh=line % 500 == 0)

    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    # A thread that drew the bar would rule out the fork that reads ahead.
    with progress_bar(*columns, auto_refresh=False) as bar:
        task = bar.add_task("reading the journal", total=None)
        yield on_file, on_line


def say_waiting() -> None:
    warn("Waiting for an import or a merge to end...")


def warnings_of(imported: ImportResult, *, with_flags: bool) -> list[str]:
    said = [f"{e.file}, line {e.line}: {e.reason}." for e in imported.unreadable[:_SHOWN_LINES]]
    if (more := imported.rows["unreadable"] - _SHOWN_LINES) > 0:
        said.append(f"{more:,} more cannot be read. `runtally import --json` lists the lines.")
    rows = imported.rows
    if with_flags and imported.run_id and rows["known"] and not rows["added"]:
        undo = next_command(
            "import", "--undo", imported.run_id, "--author", "NAME", "--reason", "TEXT"
        )
        said.append(
            "Flags do not change rows that were imported before. To read them another way, first "
            f"run `{undo}`."
        )
    return [f"warning: {words}" for words in (*said, *imported.warnings)]


def imported_view(imported: ImportResult, name: str) -> RenderableType:
    rows = [
        (label, f"{count:,} {one if count == 1 else many}")
        for kind, (label, one, many) in _ROWS.items()
        if (count := imported.rows[kind]) or kind == "added"
    ]
    if imported.totals:
        rows[0] = "Would add", rows[0][1]
    if imported.formats:
        rows.append(("Format", "; ".join(imported.formats)))
    if len(imported.files) > 1 or imported.unchanged_files:
        unchanged = f", {imported.unchanged_files:,} unchanged" if imported.unchanged_files else ""
        rows.append(("Files", f"{len(imported.files):,} read{unchanged}"))
    if others := [Path(path).name for path in imported.skipped_files]:
        more = f" and {len(others) - _SHOWN_FILES:,} more" if len(others) > _SHOWN_FILES else ""
        rows.append(("Not logs", ", ".join(others[:_SHOWN_FILES]) + more))
    if imported.totals:
        fields = [heading("Fields"), facts(imported.fields.items())] if imported.fields else []
        title = text(f"A dry run of {name}: nothing was added", "bold")
        return Group(
            title, facts(rows), *fields, heading("Totals"), economics_view(imported.totals)
        )
    run = imported.run_id
    onward = [("Run", run), ("Next", next_command("economics", run))] if run else []
    return Group(text(f"Imported {name}", "bold"), facts(rows), to_copy(onward))


def undone_view(undone: Undone) -> RenderableType:
    rows = [("Withdrawn", counted(undone.withdrawn, "dispatch", "dispatches"))]
    if undone.restored:
        rows += [("Restored", f"{undone.restored:,} in other runs, which it had corrected")]
    rows += [("Next", "Import the log again, and any other log that holds the same calls.")]
    return Group(
        text(f"Withdrew {undone.run_id}, the import of {undone.subject}", "bold"), facts(rows)
    )


def merged_view(merged: MergeResult) -> RenderableType:
    rows = [("Streams", f"{len(merged.streams):,} new or longer")]
    for kind, count in merged.dispatches.items():
        if count or kind == "added":
            rows.append((kind.capitalize(), counted(count, "dispatch", "dispatches")))
    if merged.conflicts:
        names = ", ".join(merged.conflicts[:_SHOWN_LINES])
        rows.append(("Kept ours", f"{len(merged.conflicts):,} {_CONFLICT}: {names}"))
    if merged.skipped_streams:
        rows.append(("Not merged", ", ".join(merged.skipped_streams)))
    return Group(text(f"Merged {merged.path}", "bold"), facts(rows))
