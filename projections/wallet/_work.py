"""An admission's work as its host sees it: the job, its plays, and what they leave to refund."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil

from msgspec import Struct

from runtally.journal import RUNS, Entry, events
from runtally.projections.costs import Rates
from runtally.projections.play import report
from runtally.projections.runs import RunStatus, run_status
from runtally.projections.wallet._decisions import Policy
from runtally.projections.wallet._ledger import Charge

# Any other error is taken to be the host's own.
_BUILD_FAULTS = ("crash", "hang", "target_status", "memory_limit", "disk_limit", "time_limit")
_UNDER_WAY = ("launching", "playing", "reporting")
# A play stops by itself at its quoted time. This is for its last step, its report and its video.
_GRACE_S = 120


class PlayLimits(Struct, frozen=True):
    memory_mib: int
    disk_mib: int
    seconds: int


def limits_for(policy: Policy, quote: events.HostQuote) -> PlayLimits:
    """The plays of a comparison run side by side in one process, and pool their limits."""
    plays, seconds = len(quote.order.controllers), max(line.seconds or 0 for line in quote.lines)
    return PlayLimits(
        policy.max_memory_mib * plays, policy.max_disk_mib * plays, seconds + _GRACE_S
    )


def ending_for(entries: Sequence[Entry], code: str, limit: str) -> list[events.Event]:
    """What closes a run that was killed at a limit. Only the game's own use is the game's fault."""
    if any(isinstance(entry, events.RunEnded) for entry in entries):
        return []
    if not any(isinstance(e, events.ResourceAcquired) and e.kind == "process" for e in entries):
        detail = f"The browser had not started at the host's limit of {limit}."
        return [events.RunEnded(reason="error", detail=detail, code="limit_too_low")]
    steps = (events.ScreenObserved, events.ActionStarted, events.DispatchStarted)
    last = next((entry for entry in reversed(entries) if isinstance(entry, steps)), None)
    if code == "time_limit" and isinstance(last, events.DispatchStarted):
        detail = f"The model had not answered at the host's limit of {limit}."
        return [events.RunEnded(reason="error", detail=detail, code="model_too_slow")]
    detail = f"The game passed the host's limit of {limit}, and was ended."
    return [
        events.NoteAdded(text=detail, source="page", severity="blocker"),
        events.RunEnded(reason="error", detail=detail, code=code),
    ]


class Play(Struct, frozen=True):
    """A run's stream, folded. `state` is what the client is told."""

    run: RunStatus
    state: events.PlayState
    model_usd: Decimal

    @property
    def seconds(self) -> int:
        start, end = self.run.started_at, self.run.last_at
        return max(0, ceil((end - start).total_seconds())) if start and end else 0

    @property
    def is_paid_for(self) -> bool:
        return self.state.state in ("completed", "canceled") or self.run.code in _BUILD_FAULTS


def play(charge: Charge, run_id: str, entries: Sequence[Entry], rates: Rates) -> Play:
    stream = RUNS.stream(run_id)
    run = run_status(stream, entries)
    [reported] = report(run_id, {stream: entries}, rates).runs
    state = events.PlayState(
        run_id=run_id,
        module="play",
        controller=run.controller,
        state=_play_state(charge, run, entries),
        findings=reported.findings if run.ended else None,
        would_continue=reported.would_continue,
        video=any(isinstance(entry, events.VideoRecorded) for entry in entries),
    )
    # What the host could not measure, it does not charge for.
    return Play(run, state, reported.cost.usd or Decimal(0))


def job(charge: Charge, plays: Mapping[str, Play]) -> events.JobState:
    end, states = charge.settlement, {each.state.state for each in plays.values()}
    if end:
        state = end.outcome
    elif states <= {"launching"}:
        state = "registered"
    else:
        over = states.isdisjoint(_UNDER_WAY) and len(plays) == len(charge.quote.order.controllers)
        state = "aggregating" if over else "running"
    return events.JobState(
        job_id=charge.job_id,
        admission_id=charge.id,
        state=state,
        created_at=charge.started_at or charge.made.at,
        ended_at=end.at if end else None,
        summary_report="ready" if state == "completed" else None,
        reason=end.reason if end else None,
    )


def settlement(
    charge: Charge, plays: Mapping[str, Play], fault: str | None
) -> events.ChargeSettled:
    """`plays` are by controller. `fault` is what went wrong in the host outside any play."""
    paid = {name: each for name, each in plays.items() if each.is_paid_for}
    lines = (line for line in charge.quote.lines if line.controller in paid)
    used = sum(_used_cents(line, paid[line.controller]) for line in lines)
    outcome, reason = _outcome(charge, plays, fault)
    return events.ChargeSettled(
        admission_id=charge.id,
        outcome=outcome,
        refunded_cents=charge.made.cents - used,
        metered_s=sum(each.seconds for each in paid.values()),
        reason=reason,
    )


def _play_state(charge: Charge, run: RunStatus, entries: Sequence[Entry]) -> str:
    if run.state == "stopped":
        return "canceled" if charge.cancel_requested else "interrupted"
    if run.state != "open":
        return "completed" if run.state == "finished" else "failed"
    if charge.settlement:
        return "interrupted"
    if any(isinstance(e, events.DispatchStarted) and e.stage == "report" for e in entries):
        return "reporting"
    return "playing" if any(isinstance(e, events.ScreenObserved) for e in entries) else "launching"


def _used_cents(line: events.QuoteLine, used: Play) -> int:
    if line.kind == "machine" and line.seconds:
        return min(line.cents, ceil(Fraction(line.cents * used.seconds, line.seconds)))
    if line.kind == "model":
        return min(line.cents, ceil(used.model_usd * 100))
    return line.cents


def _outcome(
    charge: Charge, plays: Mapping[str, Play], fault: str | None
) -> tuple[str, str | None]:
    completed = sum(each.state.state == "completed" for each in plays.values())
    if completed == len(charge.quote.order.controllers):
        return "completed", None
    if charge.cancel_requested:
        return "canceled", None
    failed = next((each for each in plays.values() if each.state.state == "failed"), None)
    if failed and failed.is_paid_for:
        return "failed", f"The build failed: {failed.run.detail}"
    if failed or fault:
        return "failed", f"The host failed: {failed.run.detail if failed else fault}"
    return "interrupted", "The host stopped during the run."
