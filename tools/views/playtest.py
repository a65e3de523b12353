"""A playtest for the terminal: its plan beforehand, and its outcome afterwards."""

from collections.abc import Sequence
from decimal import Decimal

from rich.console import Group, RenderableType

from runtally.drivers.play import Estimate
from runtally.projections.audit import Reconciliation
from runtally.projections.money import cost_words, dollars
from runtally.projections.play import Finding, Report, Reproduction
from runtally.projections.replay import PostMortem
from runtally.projections.wording import counted
from runtally.tools.paths import next_command
from runtally.tools.views.finding import reproduce_command
from runtally.tools.views.post_mortem import MAX_FINDINGS, SEVERITY_TONES, post_mortem_view
from runtally.tools.views.reconciliation import brief_reconciliation_view
from runtally.tools.views.terminal import facts, heading, indented, table, text, to_copy

_REPLAYED = {True: "confirmed", False: "did not recur", None: "not confirmed"}


def outcome_view(report: Report, saved_at: str) -> RenderableType:
    rows = []
    for run in report.runs:
        counts = map(str, (run.actions, run.changed, run.refusals))
        ran, known = run.reach.functions_run, run.reach.functions
        share = f"{100 * ran // known}%" if known and ran is not None else "unknown"
        rows.append((f"{run.controller} as {run.persona}", *counts, share, run.ended or ""))
    onward = {"Cost": cost_words(report.cost), "Report": saved_at}
    onward["Replay"] = next_command("replay", report.id)
    if any(map(reproduce_command, report.findings)):
        onward["Check a fix"] = next_command("reproduce", "ID", "TARGET")
    none = indented(text("Not tested.", "warning") if report.untested else text("None.", "good"))
    return Group(
        heading(f"Playtest of {report.subject}"),
        table(("player", ">actions", ">changed", ">refusals", ">coverage", "=ended"), rows),
        heading("Findings"),
        _findings(report.findings) if report.findings else none,
        text(""),
        to_copy(onward.items()),
    )


def _findings(findings: Sequence[Finding]) -> RenderableType:
    rows = []
    for finding in findings[:MAX_FINDINGS]:
        way = counted(len(finding.actions), "step") if finding.actions else "on loading"
        if finding.shared_with:
            way = f"with {counted(len(finding.shared_with) + 1, 'player')}"
        said = f"{finding.id}, {way}, {_REPLAYED[finding.confirmed]}"
        said += ", in the baseline" if finding.known else ""
        severity = text(finding.severity, f"not dim {SEVERITY_TONES[finding.severity]}")
        rows += [(severity, text(finding.title[:240])), (text(""), text(said, "quiet"))]
    if (more := len(findings) - MAX_FINDINGS) > 0:
        rows.append((text(""), text(f"and {more} more in `runtally report`", "quiet")))
    return facts(rows)


def reproduction_view(finding: Finding, outcome: Reproduction, run_id: str) -> RenderableType:
    answer = {
        "present": text(f"Still there: {outcome.detail}", "bad"),
        "gone": text(f"Gone: {finding.title}", "good"),
        "unknown": text(f"Cannot tell: {outcome.detail}", "warning"),
    }[outcome.result]
    return Group(answer, to_copy([("Replay", next_command("replay", run_id))]))


def demo_view(story: PostMortem, audit: Reconciliation, saved_at: str) -> RenderableType:
    onward = [
        ("Report", saved_at),
        ("Look again", next_command("replay", "--html", "run.html")),
        ("Your game", next_command("play", "path/to/game")),
    ]
    moments = [moment for moment in story.timeline if moment.tone != "quiet"]
    parts = [text(""), post_mortem_view(story, moments, whole=False)]
    parts += [heading("Reconciliation with the simulated bill"), brief_reconciliation_view(audit)]
    return Group(*parts, heading("Next"), to_copy(onward))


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
