"""Hosted status: an admission's phase, money and controllers, from its journalled polls."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from runtally.journal.events import AdmissionPolled, AdmissionRefused
from runtally.projections.admissions._admission import Admission, Payment
from runtally.projections.wording import one_line

Phase = Literal[
    "canceled",
    "failed",
    "report-ready",
    "analyzing",
    "capturing",
    "running",
    "provisioning",
    "queued",
]

ENDINGS = ("canceled", "failed", "report-ready")
AGGREGATE = "aggregate_report"
_FAILURES = {"failed", "budget_exceeded", "interrupted", "stalled", "refused"}
_WRAPPING_UP = {"reporting", "uploading"}
_UNPOLLED: dict[Payment, Phase] = {"accepted": "queued", "refused": "failed", "void": "canceled"}


class ControllerRow(Struct, frozen=True):
    controller: str
    state: str = "not_started"
    run_id: str | None = None
    findings: int | None = None
    would_continue: bool | None = None
    video: bool = False


class HostedStatus(Struct, frozen=True):
    """While a payment is unknown there is no phase, and its amounts are None rather than zero."""

    key: str
    admission_id: str | None
    host: str | None
    game: str | None
    subject: str | None
    requested_at: datetime | None
    payment: Payment
    phase: Phase | None
    settled: bool
    terminal: bool
    elapsed_s: int | None
    failure: str | None
    cancel_requested: bool
    quoted_cents: int | None
    charged_cents: int | None
    refunded_cents: int | None
    controllers: list[ControllerRow]
    report_id: str | None
    complete: bool


def phase_of(poll: AdmissionPolled) -> Phase:
    admission = poll.admission.execution_state or poll.admission.state
    job, summary = (poll.job.state, poll.job.summary_report) if poll.job else (None, None)
    plays = {run.state for run in poll.runs if run.module != AGGREGATE}
    aggregate = {run.state for run in poll.runs if run.module == AGGREGATE}
    table: tuple[tuple[Phase, object], ...] = (
        ("canceled", "canceled" in (job, admission)),
        ("failed", _FAILURES & {job, admission} or summary == "failed"),
        ("report-ready", summary == "ready" or admission == "recorded_closed"),
        ("analyzing", job in ("aggregating", "uploading") or aggregate & _WRAPPING_UP),
        ("capturing", plays & _WRAPPING_UP),
        ("running", "playing" in plays or job == "running"),
        ("provisioning", "launching" in plays or job == "registered" or admission == "dispatched"),
    )
    return next((phase for phase, fits in table if fits), "queued")


def status(admission: Admission, now: datetime) -> HostedStatus:
    request, poll = admission.request, admission.poll
    phase = phase_of(poll) if poll else _UNPOLLED.get(admission.payment)
    host_is_canceling = poll is not None and poll.admission.cancel_requested
    download = admission.download if admission.downloaded else None
    return HostedStatus(
        key=admission.name,
        admission_id=admission.admission_id,
        host=request.host if request else None,
        game=request.game if request else None,
        subject=request.subject if request else None,
        requested_at=admission.requested_at,
        payment=admission.payment,
        phase=phase,
        settled=admission.settled,
        terminal=phase in ENDINGS and admission.settled,
        elapsed_s=_elapsed_s(poll, now) if poll else None,
        failure=_failure(admission) if phase == "failed" else None,
        cancel_requested=admission.cancel_requested or host_is_canceling,
        quoted_cents=request.cents if request else None,
        charged_cents=admission.charged_cents,
        refunded_cents=admission.refunded_cents,
        controllers=_controllers(admission),
        report_id=download.report_id if download else None,
        complete=not +admission.omitted,
    )


def _elapsed_s(poll: AdmissionPolled, now: datetime) -> int:
    start = (poll.job or poll.admission).created_at
    end = (poll.job and poll.job.ended_at) or poll.admission.ended_at
    # A host that gives no end must not keep the clock of a settled run going.
    end = end or (poll.at if poll.admission.settled else now)
    return max(0, int((end - start).total_seconds()))


def _failure(admission: Admission) -> str | None:
    if poll := admission.poll:
        reason = (poll.job and poll.job.reason) or poll.admission.reason
        return one_line(reason) if reason else None
    refused = admission.outcome
    return one_line(refused.message) if isinstance(refused, AdmissionRefused) else None


def _controllers(admission: Admission) -> list[ControllerRow]:
    quote = admission.request.quote if admission.request else None
    rows = {name: ControllerRow(name) for name in (quote.order.controllers if quote else ())}
    runs = admission.poll.runs if admission.poll else ()
    for run in runs:
        if run.module != AGGREGATE:
            name = run.controller or run.module
            rows[name] = ControllerRow(
                controller=name,
                state=run.state,
                run_id=run.run_id,
                findings=run.findings,
                would_continue=run.would_continue,
                video=run.video,
            )
    return list(rows.values())
