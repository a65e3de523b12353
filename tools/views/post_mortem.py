"""The post-mortem in the terminal: the diagnosis first, then the timeline, then the cost."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType

from runtally.journal import ADMISSIONS, JOBS, RUNS
from runtally.projections.money import cost_words
from runtally.projections.play import Finding
from runtally.projections.replay import PostMortem, TimelineEntry
from runtally.projections.runs import RunStatus
from runtally.tools.views.economics import economics_view
from runtally.tools.views.terminal import STYLES, facts, heading, indented, text
from runtally.tools.views.timeline import timeline_view

SEVERITY_TONES = {"blocker": "bold red", "major": "red", "minor": "yellow"}
MAX_FINDINGS = 10
_KINDS: dict[str, str] = {RUNS: "Run", JOBS: "Job", ADMISSIONS: "Admission"}


def post_mortem_view(
    view: PostMortem, moments: Sequence[TimelineEntry] | None, *, whole: bool
) -> RenderableType:
    """`moments` is None when the timeline has been shown already."""
    parts = [*_title(view), heading("Diagnosis"), *_diagnosis(view)]
    if view.findings:
        parts += [heading("Findings"), findings_view(view.findings)]
    if moments is not None:
        lines = timeline_view(moments, view.started_at, whole=whole, named=len(view.heads) > 1)
        parts += [heading("Timeline"), lines if moments else indented(text("No event fits."))]
    return Group(*parts, heading("Economics"), economics_view(view.economics, brief=True))


def findings_view(findings: Sequence[Finding]) -> RenderableType:
    rows = []
    for finding in findings[:MAX_FINDINGS]:
        severity = text(finding.severity, f"not dim {SEVERITY_TONES[finding.severity]}")
        when = f" (step {finding.step})" if finding.step else " (on loading)"
        rows.append((severity, text(finding.title[:240]) + text(when, "quiet")))
    if more := len(findings) - len(rows):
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
