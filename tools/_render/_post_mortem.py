"""The post-mortem in the terminal: the diagnosis first, then the timeline, then the cost."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType

from runtally.projections._findings import Finding
from runtally.projections._post_mortem import PostMortem
from runtally.projections._runs import RunStatus
from runtally.projections._timeline import Moment
from runtally.projections._wording import cost_words
from runtally.tools._render._economics import economics_view
from runtally.tools._render._terminal import facts, heading, indented, text
from runtally.tools._render._timeline import timeline_view

SEVERITY_TONES = {"blocker": "bold red", "major": "red", "minor": "yellow"}
MAX_FINDINGS = 10


def post_mortem_view(view: PostMortem, moments: Sequence[Moment], *, whole: bool) -> RenderableType:
    start = min((moment.at for moment in view.timeline if moment.at), default=None)
    several = len(view.heads) > 1
    parts = [*_title(view), heading("Diagnosis"), *_diagnosis(view)]
    if view.findings:
        parts += [heading("Findings"), findings_view(view.findings)]
    lines = timeline_view(moments, start, whole=whole, named=several)
    parts += [heading("Timeline"), lines if moments else indented(text("No event fits.", "quiet"))]
    return Group(*parts, heading("Economics"), economics_view(view.economics, brief=True))


def findings_view(findings: Sequence[Finding]) -> RenderableType:
    rows = [
        (
            text(finding.severity, f"not dim {SEVERITY_TONES[finding.severity]}"),
            text(finding.title[:240]) + text(f" (step {finding.step})", "quiet"),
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


def _title(view: PostMortem) -> Iterator[RenderableType]:
    kind = (
        view.stream.partition("/")[0].removesuffix("s").capitalize()
        if "/" in view.stream
        else "Stream"
    )
    run = view.runs[0] if view.runs else None
    yield text(f"{kind} {view.id}" + (f": {run.subject}" if run and run.subject else ""), "bold")
    if run and run.started_at and len(view.heads) == 1:
        yield text(f"{player_words(run)}, {run.started_at:%Y-%m-%d %H:%M:%S} UTC", "quiet")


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
                clue.topic,
                text(clue.text, clue.tone) + text(f" [{clue.seq}]" if clue.seq else "", "quiet"),
            )
            for clue in clues
        )
    simulated = " (simulated)" * ("simulated" in view.economics.billing.vendors)
    yield facts([("Model cost", cost_words(view.economics.cost) + simulated)])
    for row in view.requirements.rows if view.requirements else ():
        if not row.present:
            yield facts([("Missing", text(row.name, "bad" if row.blocking else "warning"))])
