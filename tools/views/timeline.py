"""Moments as lines, for a replay and for a run as it happens."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from difflib import get_close_matches
from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Column, Table

from runtally.journal import RUNS
from runtally.projections.money import dollars
from runtally.projections.replay import TimelineEntry, TimelineFilter
from runtally.projections.wording import counted
from runtally.tools.views.terminal import floor_sign, indented, text

COMPACT_ABOVE = 40
MAX_TEXT_CHARS = 240


def timeline_view(
    moments: Sequence[TimelineEntry],
    start: datetime | None,
    *,
    whole: bool = False,
    named: bool = False,
) -> RenderableType:
    """Unless `whole`, long texts are cut, and a long timeline folds its long stretches."""
    grid = Table.grid(
        Column(justify="right", width=7 if named else 4, style="dim", overflow="fold"),
        Column(justify="right", width=7, style="dim"),
        Column(width=10, overflow="fold"),
        Column(overflow="fold", ratio=1),
        Column(justify="right", width=9 if any(map(cost_of, moments)) else 0),
        padding=(0, 1, 0, 0),
        expand=True,
    )
    folded = 0
    for item in moments if whole or len(moments) <= COMPACT_ABOVE else _compact(moments):
        if isinstance(item, int):
            folded += item
            grid.add_row("", "", "", text(f"... {counted(item, 'more line')}", "quiet"))
            continue
        words = item.text
        if not whole and len(words) > MAX_TEXT_CHARS:
            words = f"{words[:MAX_TEXT_CHARS]}..."
        tone = "quiet" if item.tone == "plain" and item.kind else item.tone
        grid.add_row(
            text(place(item.stream, item.seq, named)),
            elapsed(item.at, start),
            text(item.label, "bold" if item.label.startswith("step") else tone),
            text(words, tone),
            text(cost_of(item).replace("≥", floor_sign()), tone),
        )
    return Group(grid, indented(text("--all shows every line", "quiet"))) if folded else grid


def filter_hints(wanted: TimelineFilter, moments: Sequence[TimelineEntry]) -> Iterator[str]:
    """For each type or stage that was asked for and is not there, what is there."""
    for word in wanted.types:
        if not any(map(TimelineFilter(types=(word,)).keeps, moments)):
            nouns = {kind.partition(".")[0] for moment in moments for kind in moment.types}
            labels = {m.label.partition(" ")[0] for m in moments if m.tone != "quiet"}
            yield _absent("type", word, nouns | labels)
    stages = {moment.stage for moment in moments if moment.stage}
    yield from (_absent("stage", word, stages) for word in wanted.stages if word not in stages)


def _absent(noun: str, word: str, present: set[str]) -> str:
    near = get_close_matches(word, present, 1)
    hint = (
        f"Did you mean {near[0]!r}?" if near else f"It has {', '.join(sorted(present)) or 'none'}."
    )
    return f"this timeline has no {noun} {word!r}. {hint}"


def place(stream: str, seq: int, named: bool) -> str:
    """An event's number, after the end of its stream's name when several streams are shown."""
    tag = stream.rpartition("-")[2] if RUNS.holds(stream) else stream[0]
    return f"{tag[-2:]}:{seq}" if named else str(seq)


def _compact(moments: Sequence[TimelineEntry]) -> Iterator[TimelineEntry | int]:
    stretches = [list(group) for _, group in groupby(moments, lambda m: m.tone == "plain")]
    for stretch in stretches:
        # What came just before trouble, or before the end, is what a reader wants.
        first, last = 2 if stretch is stretches[0] else 0, 6 if stretch is stretches[-1] else 2
        if stretch[0].tone != "plain":
            first = last = COMPACT_ABOVE // 2
        if len(stretch) > first + last + 1:
            yield from stretch[:first]
            yield len(stretch) - first - last
            yield from stretch[-last:]
        else:
            yield from stretch


def cost_of(moment: TimelineEntry) -> str:
    if moment.kind in (None, "code_side", "rejected"):
        return ""
    if moment.usd is None:
        return "unknown" if moment.kind == "unmeasured" else "unpriced"
    return f"≥{dollars(moment.usd)}" if moment.kind == "streamed" else dollars(moment.usd)


def elapsed(at: datetime | None, start: datetime | None) -> str:
    if at is None or start is None:
        return ""
    if (seconds := (at - start).total_seconds()) < -60:  # as an imported call is
        return f"{at:%m-%d}"
    seconds = max(seconds, 0)
    for unit, size in (("d", 86400), ("h", 3600)):
        if seconds >= size:
            return f"{seconds / size:.1f}{unit}"
    return f"{seconds:.1f}s"
