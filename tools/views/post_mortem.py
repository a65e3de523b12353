"""The post-mortem in the terminal: the diagnosis first, then the timeline, then the cost."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from difflib import get_close_matches
from itertools import chain, groupby, islice

from rich.console import Group, RenderableType
from rich.table import Column, Table

from runtally.journal import ADMISSIONS, JOBS, RUNS
from runtally.projections.money import cost_words, dollars
from runtally.projections.play import Finding
from runtally.projections.replay import PostMortem, TimelineEntry, TimelineFilter
from runtally.projections.runs import RunStatus
from runtally.projections.wording import counted
from runtally.tools.output import inert
from runtally.tools.views.economics import economics_view
from runtally.tools.views.finding import LOST_LINES
from runtally.tools.views.terminal import STYLES, facts, floor_sign, heading, indented, show, text

SEVERITY_TONES = {"blocker": "bold red", "major": "red", "minor": "yellow"}
MAX_FINDINGS = 10
_KINDS: dict[str, str] = {RUNS: "Run", JOBS: "Job", ADMISSIONS: "Admission"}
COMPACT_ABOVE = 40
MAX_TEXT_CHARS = 240
MAX_TABLE_ROWS = 5000
_FOLDED = "--all shows every line"


def post_mortem_view(
    view: PostMortem, moments: Iterable[TimelineEntry] | None, *, whole: bool
) -> RenderableType:
    """`moments` is None when the timeline has been shown already."""
    parts = _opening(view)
    if moments is not None:
        lines = timeline_view(moments, view.started_at, whole=whole, named=len(view.heads) > 1)
        parts += [heading("Timeline"), lines if any(moments) else indented(text("No event fits."))]
    return Group(*parts, *_closing(view))


def show_post_mortem(
    view: PostMortem, moments: Iterable[TimelineEntry] | None, *, whole: bool
) -> None:
    """As `post_mortem_view`, but a very long timeline is printed line by line, as plain text."""
    if moments is None or not any(islice(_rows(moments, whole), MAX_TABLE_ROWS, None)):
        show(post_mortem_view(view, moments, whole=whole))
        return
    show(*_opening(view), heading("Timeline"))
    named, folded, sign = len(view.heads) > 1, False, floor_sign()
    width = max(len(place(head.stream, head.seq, named)) for head in view.heads)
    for row in _rows(moments, whole):
        if isinstance(row, int):
            folded, line = True, f"{'':{width + 20}}{_more(row)}"
        else:
            when, cost = elapsed(row.at, view.started_at), entry_cost(row).replace("≥", sign)
            line = f"{place(row.stream, row.seq, named):>{width}} {when:>7} {row.label:10} "
            line += f"{_words(row, whole):46} {cost:>9}"
        sys.stdout.write(f"{inert(line).rstrip()}\n")
    show(indented(text(_FOLDED, "quiet")) if folded else None, *_closing(view))


def _opening(view: PostMortem) -> list[RenderableType]:
    parts = [*_title(view), heading("Diagnosis"), *_diagnosis(view)]
    return [*parts, heading("Findings"), findings_view(view.findings)] if view.findings else parts


def _closing(view: PostMortem) -> list[RenderableType]:
    return [heading("Economics"), economics_view(view.economics, brief=True)]


def findings_view(findings: Sequence[Finding]) -> RenderableType:
    rows = []
    for finding in findings[:MAX_FINDINGS]:
        severity = text(finding.severity, f"not dim {SEVERITY_TONES[finding.severity]}")
        when = f" (step {finding.step})" if finding.step else " (on loading)"
        rows.append((severity, text(finding.title[:240]) + text(when, "quiet")))
        if not finding.complete:
            rows.append((text(""), text(LOST_LINES, "warning")))
    if more := len(findings[MAX_FINDINGS:]):
        rows.append((text(""), text(f"and {more} more in `runtally report`", "quiet")))
    return facts(rows)


def player_words(run: RunStatus) -> str:
    who = f"{run.controller} as {run.persona}" if run.persona else run.controller or run.kind
    who = who or "run"
    return f"{who} (simulated provider)" if run.simulated and "simulated" not in who else who


def title_words(view: PostMortem) -> str:
    kind = _KINDS.get(view.stream.partition("/")[0], "Stream")
    subject = next((run.subject for run in view.runs), None)
    return f"{kind} {view.id}: {subject}" if subject else f"{kind} {view.id}"


def _title(view: PostMortem) -> Iterator[RenderableType]:
    yield text(title_words(view), "bold")
    who = [player_words(run) for run in view.runs if len(view.heads) == 1]
    when = [f"{view.started_at:%Y-%m-%d %H:%M:%S} UTC"] if view.started_at else []
    if who or when:
        yield text(", ".join(who + when), "quiet")
    if view.as_of:
        event = "" if JOBS.holds(view.stream) else f", event {view.heads[0].seq}"
        yield text(f"As it stood at {view.as_of:%Y-%m-%d %H:%M:%S} UTC{event}", "cyan")


def _diagnosis(view: PostMortem) -> Iterator[RenderableType]:
    runs = {run.run_id: run for run in view.runs}
    for stream, clues in groupby(view.diagnosis, lambda clue: clue.stream):
        if len(view.heads) > 1:
            name = RUNS.id_of(stream)
            title = f"{name}, {player_words(runs[name])}" if name in runs else name
            yield indented(text(title, "cyan"))
        rows = []
        for clue in clues:
            style = "plain" if clue.tone == "plain" else f"not dim {STYLES[clue.tone]}"
            event = text(f" [{clue.seq}]" if clue.seq else "", "quiet")
            rows.append((text(clue.topic, style), text(clue.text) + event))
        yield facts(rows)
    simulated = " (simulated)" if "simulated" in view.economics.billing.vendors else ""
    if view.admission is None:
        yield facts([("Model cost", cost_words(view.economics.cost) + simulated)])
    elif any(moment.kind not in (None, "code_side") for moment in view.timeline):
        yield facts([("Model cost", "paid by the host out of its charge, so in no total below")])
    if view.requirements and (view.as_of or not all(row.present for row in view.requirements.rows)):
        needs = view.requirements.rows
        listed = ", ".join(row.name if row.present else f"{row.name} (missing)" for row in needs)
        yield facts([("Required", text(listed, "plain" if view.requirements.ok else "bad"))])


def timeline_view(
    moments: Iterable[TimelineEntry],
    start: datetime | None,
    *,
    whole: bool = False,
    named: bool = False,
) -> RenderableType:
    """Unless `whole`, long texts are cut, and a long timeline folds its long stretches."""
    rows = list(_rows(moments, whole))
    digits = max((len(str(row.seq)) for row in rows if not isinstance(row, int)), default=0)
    grid = Table.grid(
        Column(
            justify="right",
            width=max(digits, 4) + (3 if named else 0),
            style="dim",
            overflow="fold",
        ),
        Column(justify="right", width=7, style="dim"),
        Column(width=10, overflow="fold"),
        Column(overflow="fold", ratio=1),
        Column(justify="right", width=9 if any(map(entry_cost, moments)) else 0),
        padding=(0, 1, 0, 0),
        expand=True,
    )
    folded = 0
    for item in rows:
        if isinstance(item, int):
            folded += item
            grid.add_row("", "", "", text(_more(item), "quiet"))
            continue
        tone = "quiet" if item.tone == "plain" and item.kind else item.tone
        grid.add_row(
            text(place(item.stream, item.seq, named)),
            elapsed(item.at, start),
            text(item.label, "bold" if item.label.startswith("step") else tone),
            text(_words(item, whole), tone),
            text(entry_cost(item).replace("≥", floor_sign()), tone),
        )
    return Group(grid, indented(text(_FOLDED, "quiet"))) if folded else grid


def filter_hints(wanted: TimelineFilter, moments: Iterable[TimelineEntry]) -> Iterator[str]:
    """For each type or stage that was asked for and is not there, what is there."""
    for word in wanted.types:
        if not any(map(TimelineFilter(types=(word,)).keeps, moments)):
            nouns = {kind.partition(".")[0] for moment in moments for kind in moment.types}
            labels = {m.label.partition(" ")[0] for m in moments if m.tone != "quiet"}
            yield _absent("type", word, nouns | labels)
    stages = {moment.stage for moment in moments if moment.stage} if wanted.stages else set()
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


def _rows(moments: Iterable[TimelineEntry], whole: bool) -> Iterable[TimelineEntry | int]:
    """A number stands for that many lines that are folded away."""
    short = not any(islice(moments, COMPACT_ABOVE, None))
    return moments if whole or short else _compact(moments)


def _compact(moments: Iterable[TimelineEntry]) -> Iterator[TimelineEntry | int]:
    marked = chain(moments, [None])  # The None tells the last stretch from the others.
    stretches = groupby(marked, lambda moment: moment and moment.tone == "plain")
    rest, was_plain = deque[tuple[int, TimelineEntry]](), False  # of the stretch before
    for number, (plain, group) in enumerate(stretches):
        # What came just before trouble, or before the end, is what a reader wants.
        last = (6 if plain is None else 2) if was_plain else COMPACT_ABOVE // 2
        tail = [moment for _, moment in rest]
        if rest and (hidden := rest[-1][0] - last) > 1:
            yield hidden
            tail = tail[-last:]
        yield from tail
        stretch, was_plain = filter(None, group), bool(plain)
        yield from islice(stretch, (0 if number else 2) if plain else COMPACT_ABOVE // 2)
        rest = deque(enumerate(stretch, 1), COMPACT_ABOVE // 2 + 1)


def _more(lines: int) -> str:
    return f"... {counted(lines, 'more line')}"


def _words(moment: TimelineEntry, whole: bool) -> str:
    cut = not whole and len(moment.text) > MAX_TEXT_CHARS
    return f"{moment.text[:MAX_TEXT_CHARS]}..." if cut else moment.text


def entry_cost(moment: TimelineEntry) -> str:
    if moment.kind in (None, "code_side", "rejected"):
        return ""
    if moment.usd is None:
        return "unknown" if moment.kind == "unmeasured" else "unpriced"
    return dollars(moment.usd) if moment.basis == "complete" else f"≥{dollars(moment.usd)}"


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
