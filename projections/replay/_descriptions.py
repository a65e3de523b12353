"""Events and costs in words, the same in the terminal, in Markdown and on the page."""

from runtally.journal import events
from runtally.journal.events import Event
from runtally.projections.caps import warning_words
from runtally.projections.costs import Dispatch
from runtally.projections.money import dollars
from runtally.projections.play import Step, early_stop, requirements
from runtally.projections.providers import undated
from runtally.projections.replay._hosted import describe as describe_hosted
from runtally.projections.wording import Description, Tone, counted

LOST_END = "its end may be on a lost line"
_ENDINGS = {
    "finished": "it finished",
    "quit": "the player quit",
    "action_limit": "it reached the action limit",
    "time_limit": "it reached the time limit",
    "budget": "it reached its budget",
    "stuck": "the player was stuck",
    "refused": "it was refused",
    "error": "it failed",
    "signal": "it was told to stop",
}


def ending_words(reason: str | None, detail: str | None) -> str:
    words = _ENDINGS.get(reason or "", "the journal holds no end for it")
    return f"{words}: {detail}" if detail else words


def describe_step(step: Step, *, live: bool = False) -> Description:
    label, ended = f"step {step.number}", step.ended
    if not (step.started or ended):
        return label, "its action is lost", "warning"
    words = step.words if step.started else f"{step.words} (its start is lost)"
    if ended is None and step.lost:
        return label, f"{words}: {LOST_END}", "warning"
    if ended is None and live:
        return label, f"{words}: under way", "plain"
    if ended is None:
        return label, f"{words}: never ended", "bad"
    if ended.fault:
        return label, f"{words}: {ended.detail or ended.fault}", "warning"
    tone: Tone = "plain" if step.started else "warning"
    if ended.detail and isinstance(ended.again, events.Burst):  # It may have been cut short.
        return label, f"{words}: {ended.detail}", tone
    return label, words if ended.changed else f"{words}: no change", tone


def describe_dispatch(dispatch: Dispatch, *, live: bool = False, lost_at: int = 0) -> Description:
    started, usage, kind = dispatch.started, dispatch.ended.usage, dispatch.kind
    if kind == "code_side":
        return "code-side", f"{started.engine} chose with no model", "quiet"
    retry = f" (try {started.attempt})" if started.attempt > 1 else ""
    sent = sum(line.input + line.cache_read + line.cache_write for line in usage)
    said = [f"{sent:,} in, {sum(line.output for line in usage):,} out"] if usage else []
    waiting = live and is_open(dispatch, lost_at)
    stopped = early_stop_words(dispatch.ended)
    sound = waiting or (kind == "measured" and not (dispatch.wasted or stopped))
    said += ["under way"] if waiting else [] if sound else [stopped or trouble(dispatch, lost_at)]
    text = f"{undated(dispatch.model(usage[0] if usage else None))}{retry}: {'; '.join(said)}"
    return kind, text, "plain" if sound else "bad" if kind == "unmeasured" else "warning"


def is_open(dispatch: Dispatch, lost_at: int) -> bool:
    """Whether it is known to have no end. A stream's last lost line follows event `lost_at`."""
    return dispatch.ended.outcome == "unfinished" and not 0 < dispatch.started.seq <= lost_at


def trouble(dispatch: Dispatch, lost_at: int) -> str:
    unsure = dispatch.ended.outcome == "unfinished" and not is_open(dispatch, lost_at)
    return LOST_END if unsure else dispatch.trouble


def early_stop_words(ended: events.DispatchEnded) -> str | None:
    match early_stop(ended.stop_reason):
        case "refusal":
            why = ended.error or ended.stop_category
            return f"the model refused ({why.rstrip('.')})" if why else "the model refused"
        case "ceiling":
            return ended.error or "the reply was cut at its ceiling"
    return None


def describe_event(event: Event) -> Description:
    match event:
        case events.RunStarted(reproduces=str(finding)):
            return "start", f"looking for finding {finding} in {event.subject}", "plain"
        case events.RunStarted(kind="play"):
            persona = f" as {event.persona}" if event.persona else ""
            return "start", f"{event.controller} plays {event.subject}{persona}", "plain"
        case events.RunStarted():
            return "start", f"{event.kind} of {event.subject}", "plain"
        case events.ImportWithdrawn():
            return "withdrawn", f"{event.author} withdrew this import: {event.reason}", "warning"
        case events.JobStarted():
            return "job", f"{counted(len(event.run_ids), 'run')} of {event.subject}", "plain"
        case events.RunEnded(reason=reason, detail=detail):
            text = ending_words(reason, detail)
            return "end", text, "bad" if reason in ("error", "refused", "signal") else "plain"
        case events.NoteAdded(source="refusal"):  # The refusal itself has just said it.
            return "note", event.text, "quiet"
        case events.NoteAdded(source=source, severity=severity):
            label = "note" if source in ("person", "controller") else source
            serious = severity in ("blocker", "major")
            return label, event.text, "bad" if serious else "warning" if severity else "plain"
        case events.NavigationRefused(count=count):
            times = f", {count} times" if count > 1 else ""
            return "refusal", f"kept from {event.host} (via {event.via}{times})", "warning"
        case events.DialogAnswered():
            answer = "accepted" if event.accepted else "dismissed"
            return "dialog", f'{event.kind} "{event.text}" {answer}', "plain"
        case events.VideoRecorded():
            return "video", f"evidence/{event.video}, in the journal's folder", "plain"
        case events.MessageSent():
            return "said", event.text, "plain"
        case events.MessageReceived():
            return "heard", f"{event.sender}: {event.text}", "plain"
        case events.ScreenObserved():
            return "screen", event.title or event.url, "quiet"
        case events.RequirementsChecked():
            checked = requirements(event)
            lacking = checked.refusal or " ".join(checked.warnings)
            return "gate", lacking or "every requirement is met", "quiet"
        case events.BudgetReached():
            return "budget", _budget_words(event), "warning"
        case events.BudgetWarned():
            return "budget", warning_words(event), "warning"
        case events.ReplayStarted():
            return "confirm", f"replaying {counted(len(event.actions), 'step')}", "quiet"
        case events.ReplayEnded(recurred=recurred):
            again = (f"{r.finding_id} recurred after {counted(r.steps, 'step')}" for r in recurred)
            text = ", ".join(again) or event.detail or "nothing recurred"
            return "confirm", text, "plain" if recurred else "quiet"
        case events.ReportWritten():
            return "report", f"written, with {counted(len(event.findings), 'finding')}", "plain"
        case events.ReportSkipped():
            return "report", f"left to the journal: {event.reason}", "warning"
        case events.DispatchCorrected():
            text = f"{event.started.dispatch_id}, by {event.author}: {event.reason}"
            return "corrected", text, "warning"
        case events.StreamRecovered():
            text = f"{event.torn_bytes:,} bytes of a torn tail were moved to {event.saved_as}"
            return "recovered", text, "warning"
        case events.StreamSalvaged():
            return "salvaged", f"copied from {event.original}, which is damaged", "warning"
        case events.LossRecorded():
            return "loss", event.detail, "bad" if event.lines > 0 else "plain"
        case events.UnknownEvent():
            return "unknown", f"this release cannot read a {event.type} event", "warning"
    if described := describe_hosted(event):
        return described
    values = ((name, getattr(event, name)) for name in event.__struct_fields__[2:])
    details = ", ".join(f"{name} {value}" for name, value in values if isinstance(value, str | int))
    noun, _, verb = event.type.partition(".")
    return noun, f"{verb}: {details}" if details else verb, "quiet"


def _budget_words(reached: events.BudgetReached) -> str:
    parts = {
        "is booked": reached.spent_usd,
        "is kept for reports": reached.report_usd,
        "is kept for runs to come": reached.waiting_usd,
    }
    held = "".join(f"{dollars(usd)} {what}, " for what, usd in parts.items() if usd)
    cap = f"the {reached.scope}'s {dollars(reached.cap_usd)}"
    cap += f" for {reached.label}" if reached.label else ""
    return f"of {cap}, {held}the next call could cost {dollars(reached.next_usd)}"
