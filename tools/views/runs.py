"""The list of runs."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from runtally.projections.costs import Economics
from runtally.projections.money import cost_words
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
            (run.subject or "") + " (simulated)" * run.simulated,
            f"{view.dispatches['total']:,}",
            cost_words(view.cost).replace("at least ", floor_sign()),
        )
        for run, view in runs
    )
    shape = table(("=run", "state", "subject", ">dispatches", ">cost"), rows)
    return (
        Group(shape, text(f"  and {older:,} older; --all lists them", "quiet")) if older else shape
    )
