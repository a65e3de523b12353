"""The few shapes that every terminal view is made of. All text passes through `inert` here."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from runtally.tools.output import inert

MAX_WIDTH = 120
_LABEL_WIDTH = 11
STYLES = {"quiet": "dim", "plain": "", "good": "green", "warning": "yellow", "bad": "red"}

Cell = str | Text


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    out = Console(file=stream, markup=False, highlight=False, emoji=False)
    out.width = min(out.width, MAX_WIDTH)
    return out


def text(words: str, tone: str = "plain") -> Text:
    """`tone` is a key of STYLES, or a style of rich's."""
    return Text(inert(words), style=STYLES.get(tone, tone))


def unwrapped(words: str) -> Text:
    """A command to be copied, which a line break would cut in two."""
    return Text(inert(words), no_wrap=True, overflow="ignore")


def floor_sign() -> str:
    """What stands for "at least" in a column of figures."""
    return "≥" if (sys.stdout.encoding or "").lower().startswith("utf") else ">="


def show(*parts: RenderableType | None, stderr: bool = False) -> None:
    """Print the parts that are not None, with no spaces left at the ends of lines."""
    out = console(stderr=stderr)
    with out.capture() as captured:
        for part in parts:
            if part is not None:
                out.print(text(part) if isinstance(part, str) else part, crop=False)
    out.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    out.file.flush()


def heading(words: str) -> Text:
    return Text("\n") + text(words, "bold")


def facts(rows: Iterable[tuple[Cell, Cell]], *, width: int = _LABEL_WIDTH) -> RenderableType:
    """Labels down the left, and their values wrapped beside them."""
    grid = Table.grid(
        Column(style="dim", min_width=width, no_wrap=True), Column(overflow="fold"), padding=(0, 1)
    )
    for row in rows:
        grid.add_row(*map(_cell, row))
    return indented(grid)


def to_copy(rows: Iterable[tuple[str, str]]) -> RenderableType:
    """Like `facts`, for commands and paths, which must not be wrapped."""
    lines = [unwrapped(f"  {label:{_LABEL_WIDTH}} {words}") for label, words in rows]
    for line in lines:
        line.stylize("dim", 0, 2 + _LABEL_WIDTH)
    return Group(*lines)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> RenderableType:
    """A header that starts with `>` is a column of figures, and with `=` one that never wraps."""
    columns = (
        Column(
            header.lstrip(">="),
            justify="right" if header.startswith(">") else "left",
            no_wrap=header.startswith((">", "=")),
            overflow="fold",
        )
        for header in headers
    )
    shape = Table(
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
        header_style="dim",
        border_style="dim",
    )
    for row in rows:
        shape.add_row(*map(_cell, row))
    return indented(shape)


def indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)


def _cell(cell: Cell) -> Text:
    return text(cell) if isinstance(cell, str) else cell
