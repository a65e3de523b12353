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
        return text("The journal has no runs. Try `runtally demo`.")
    rows = []
    for run, totals in runs:
        state = text(run.state, STATE_TONES.get(run.state, "bad"))
        state += text(", undone" if run.undone else "", "warning")
        state += text("" if run.complete else ", incomplete", "bad")
        subject = (run.subject or "") + (" (simulated)" if run.simulated else "")
        cost = cost_words(totals.cost).replace("at least ", floor_sign())
        rows.append((run.run_id, state, subject, f"{totals.dispatches['total']:,}", cost))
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
