"""The post-mortem in the terminal: the diagnosis first, then the timeline, then the cost."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType

from runtally.projections.money import cost_words
from runtally.projections.play import Finding
from runtally.projections.replay import PostMortem, TimelineEntry
from runtally.projections.runs import RunStatus
from runtally.tools.views.economics import economics_view
from runtally.tools.views.terminal import STYLES, facts, heading, indented, text
from runtally.tools.views.timeline import timeline_view

SEVERITY_TONES = {"blocker": "bold red", "major": "red", "minor": "yellow"}
MAX_FINDINGS = 10
_KINDS = {"runs": "Run", "jobs": "Job", "admissions": "Admission"}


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
    rows = [
        (
            text(finding.severity, f"not dim {SEVERITY_TONES[finding.severity]}"),
            text(finding.title[:240])
            + text(f" (step {finding.step})" if finding.step else " (on loading)", "quiet"),
        )
        for finding in findings[:MAX_FINDINGS]
    ]
    if more := len(findings) - len(rows):
        rows.append((text(""), text(f"and {more} more in `runtally report`", "quiet")))
    return facts(rows)


def player_words(run: RunStatus) -> str:
    who = (
        f"{run.controller} as {run.persona}" if run.persona else run.controller or run.kind or "run"
    )
    return who + " (simulated provider)" * (run.simulated and "simulated" not in who)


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
        event = f", event {view.heads[0].seq}" * (not view.stream.startswith("jobs/"))
        yield text(f"As it stood at {view.as_of:%Y-%m-%d %H:%M:%S} UTC{event}", "cyan")


def _diagnosis(view: PostMortem) -> Iterator[RenderableType]:
    runs = {run.run_id: run for run in view.runs}
    for stream, clues in groupby(view.diagnosis, lambda clue: clue.stream):
        if len(view.heads) > 1:
            name = stream.removeprefix("runs/")
            yield indented(
                text(f"{name}, {player_words(runs[name])}" if name in runs else name, "cyan")
            )
        yield facts(
            (
                clue.topic
                if clue.tone == "plain"
                else text(clue.topic, f"not dim {STYLES[clue.tone]}"),
                text(clue.text) + text(f" [{clue.seq}]" if clue.seq else "", "quiet"),
            )
            for clue in clues
        )
    simulated = " (simulated)" * ("simulated" in view.economics.billing.vendors)
    if view.admission is None:
        yield facts([("Model cost", cost_words(view.economics.cost) + simulated)])
    elif any(moment.kind not in (None, "code_side") for moment in view.timeline):
        yield facts([("Model cost", "paid by the host out of its charge, so in no total below")])
    if view.requirements and (view.as_of or not all(row.present for row in view.requirements.rows)):
        rows = view.requirements.rows
        listed = ", ".join(row.name + (" (missing)", "")[row.present] for row in rows)
        yield facts([("Required", text(listed, "plain" if view.requirements.ok else "bad"))])
