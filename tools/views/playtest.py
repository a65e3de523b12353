"""A playtest for the terminal: its plan beforehand, and its outcome afterwards."""

from decimal import Decimal

from rich.console import Group, RenderableType

from runtally.drivers.play import Estimate
from runtally.projections.audit import Reconciliation
from runtally.projections.money import cost_words, dollars
from runtally.projections.play import Report
from runtally.projections.replay import PostMortem
from runtally.projections.wording import counted
from runtally.tools.paths import program
from runtally.tools.views.post_mortem import findings_view, post_mortem_view
from runtally.tools.views.reconciliation import brief_reconciliation_view
from runtally.tools.views.terminal import facts, heading, indented, table, text


def outcome_view(report: Report, saved_at: str) -> RenderableType:
    rows = []
    for run in report.runs:
        counts = map(str, (run.actions, run.changed, run.refusals))
        rows.append((f"{run.controller} as {run.persona}", *counts, run.ended or ""))
    onward = {"Cost": cost_words(report.cost), "Report": saved_at}
    onward["Replay"] = f"{program()} replay {report.id}"
    none = indented(text("Not tested.", "warning") if report.untested else text("None.", "good"))
    return Group(
        heading(f"Playtest of {report.subject}"),
        table(("player", ">actions", ">changed", ">refusals", "=ended"), rows),
        heading("Findings"),
        findings_view(report.findings) if report.findings else none,
        text(""),
        facts(onward.items()),
    )


def demo_view(story: PostMortem, audit: Reconciliation, saved_at: str) -> RenderableType:
    onward = [
        ("Report", saved_at),
        ("Look again", f"{program()} replay --html run.html"),
        ("Your game", f"{program()} play path/to/game"),
    ]
    moments = [moment for moment in story.timeline if moment.tone != "quiet"]
    parts = [text(""), post_mortem_view(story, moments, whole=False)]
    parts += [heading("Reconciliation with the simulated bill"), brief_reconciliation_view(audit)]
    return Group(*parts, heading("Next"), facts(onward))


def estimate_view(plan: Estimate) -> RenderableType:
    def usd(amount: Decimal | None) -> str:
        return "unknown" if amount is None else dollars(amount)

    rows = ((r.controller, r.persona, str(r.steps), usd(r.worst_case_usd)) for r in plan.runs)
    caps = {"Run cap": plan.max_usd, "Job cap": plan.max_total_usd}
    lines = [(name, dollars(cap)) for name, cap in caps.items() if cap is not None]
    worst = usd(plan.worst_case_usd)
    if plan.worst_case_usd and not lines:
        worst += ", with every call at its largest, uncached and retried. --max-usd sets a cap."
    lines.append(("Worst case", worst))
    if missing := dict.fromkeys(name for run in plan.runs for name in run.missing):
        lines.append(("Missing", f"{', '.join(missing)}; see `runtally doctor`"))
    title = f"Plan: {counted(len(plan.runs), 'run')} of {plan.target}. Nothing was started."
    runs = table(("controller", "persona", ">steps", ">worst case"), rows)
    return Group(text(title, "bold"), runs, text(""), facts(lines))
