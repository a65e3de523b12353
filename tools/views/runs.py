"""The list of runs, and a run's requirements as a checklist."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from runtally.projections.costs import Economics
from runtally.projections.money import cost_words
from runtally.projections.play import Requirements
from runtally.projections.runs import RunStatus
from runtally.tools.views.terminal import floor_sign, table, text

STATE_TONES = {"finished": "good", "running": "cyan", "open": "plain", "stopped": "warning"}


def runs_view(runs: Sequence[tuple[RunStatus, Economics]], older: int) -> RenderableType:
    if not runs:
        return text("No runs yet. Try `runtally demo`.")
    rows = (
        (
            run.run_id,
            text(run.state, STATE_TONES.get(run.state, "bad"))
            + text("" if run.complete else ", incomplete", "bad"),
            f"{run.subject or ''} (simulated)" if run.simulated else run.subject or "",
            f"{view.dispatches['total']:,}",
            cost_words(view.cost).replace("at least ", floor_sign()),
        )
        for run, view in runs
    )
    shape = table(("=run", "state", "subject", ">dispatches", ">cost"), rows)
    more = text(f"  and {older:,} older; --all lists them", "quiet")
    return Group(shape, more) if older else shape


def requirements_view(view: Requirements, verdict: str) -> RenderableType:
    marks = {True: text("missing", "bad"), False: text("optional", "warning")}
    rows = (
        (text("ok", "good"), row.name) if row.present else (marks[row.blocking], row.name, row.why)
        for row in view.rows
    )
    advice = () if all(row.present for row in view.rows) else ("what it takes",)
    return Group(table(("=", "=requirement", *advice), rows), text(""), text(verdict, "bold"))
