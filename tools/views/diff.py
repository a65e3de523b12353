"""Two runs, side by side."""

from rich.console import Group, RenderableType

from runtally.projections.money import cost_words, dollars
from runtally.projections.replay import Diff
from runtally.tools.views.terminal import facts, heading, indented, table, text


def diff_view(view: Diff) -> RenderableType:
    parts: list[RenderableType] = [text("Where they part", "bold")]
    for divergence in view.partings:
        where = text(f"Step {divergence.step}: the {divergence.respect} differs", "warning")
        parts += [indented(where), facts([("  A", divergence.a), ("  B", divergence.b)], width=3)]
    if not (view.partings or view.a.actions or view.b.actions):
        parts.append(indented(text("Neither run has an action to compare.")))
    elif not view.partings:
        parts.append(indented(text("Nowhere: the same actions, results and screen text.", "good")))
    changes = (
        ("new in B", view.new, "bad"),
        ("gone in B", view.gone, "good"),
        ("unknown in B", view.unknown, "warning"),
        ("in both", view.kept, "plain"),
    )
    found = [
        (word, text(f"{f.severity}: {f.title}", tone))
        for word, group, tone in changes
        for f in group
    ]
    parts += [heading("Findings"), facts(found) if found else indented(text("None in either."))]
    rows = []
    for letter, run in (("A", view.a), ("B", view.b)):
        figures = str(run.actions), f"{run.dispatches:,}", cost_words(run.cost)
        rows.append((f"{letter} {run.run_id}", run.ended or "no end", *figures))
    change = "unknown, since a cost is not complete"
    if view.change_usd is not None:
        change = ("+" if view.change_usd > 0 else "") + dollars(view.change_usd)
    totals = table(("run", "ended", ">actions", ">dispatches", ">cost"), rows)
    return Group(*parts, heading("Cost"), totals, indented(text(f"Change from A to B: {change}")))
