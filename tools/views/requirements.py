"""Requirements as a checklist."""

from runtally.projections.play import Requirements
from runtally.tools.output import emit_json, fields
from runtally.tools.views.terminal import show, table, text


def show_requirements(view: Requirements, verdict: str, *, as_json: bool) -> None:
    if as_json:
        emit_json(fields(view))
        return
    marks = {True: text("missing", "bad"), False: text("optional", "warning")}
    rows = (
        (text("ok", "good"), row.name) if row.present else (marks[row.blocking], row.name, row.why)
        for row in view.rows
    )
    advice = () if all(row.present for row in view.rows) else ("what it takes",)
    show(table(("=", "=requirement", *advice), rows), "", text(verdict, "bold"))
