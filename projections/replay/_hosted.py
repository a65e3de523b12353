"""A hosted run as a story, from consent to settlement: what `replay` tells of an admission."""

from collections.abc import Iterable, Iterator

from runtally.journal import Entry, events
from runtally.journal.events import AdmissionPolled, AdmissionRequested, BuildState, Event
from runtally.projections.admissions import Admission, admission, phase_of
from runtally.projections.money import cents_text
from runtally.projections.wording import Description, Tone, counted, one_line

Clue = tuple[str, str, Tone, int]

_CONSENTS = {
    "terminal": "agreed at a terminal",
    "flag": "agreed with --yes",
    "imported": "imported from an admission file",
}
_WITNESSES = {"reply": "", "resolve": ", as the host said when asked", "person": ", a person said"}
_PHASE_TONES: dict[str, Tone] = {"failed": "bad", "canceled": "warning"}


def downloaded(entries: Iterable[Entry]) -> list[str]:
    """The streams of the admission's job and runs that are in this journal, the job first."""
    state = admission("", entries)
    heads = state.download.heads if state.download and state.downloaded else ()
    return sorted(head.stream for head in heads)


def clues(entries: Iterable[Entry]) -> list[Clue]:
    """Topic, text, tone and `seq`. Empty for a stream that is no admission's."""
    state = admission("", entries)
    return list(_clues(state, state.request)) if state.request else []


def describe(event: Event) -> Description | None:
    """None for an event that is neither an admission's nor a host's."""
    match event:
        case AdmissionRequested():
            return "payment", _request_words(event), "plain"
        case events.AdmissionAccepted():
            said = _said(event.by, event.reason)
            taken = f"{cents_text(event.cents)} taken" if event.cents is not None else "taken"
            named = f" for {event.admission_id}" if event.admission_id else ""
            return "accepted", taken + named + said, "plain"
        case events.AdmissionRefused():
            return "refused", f"nothing charged ({event.code}): {one_line(event.message)}", "bad"
        case events.AdmissionUnanswered():
            return "unknown", f"money may have moved: {one_line(event.reason)}", "bad"
        case events.AdmissionVoided():
            return "void", f"nothing charged{_said(event.by, event.reason)}", "warning"
        case AdmissionPolled():
            settled = f"; settled: {_money_words(event)}" if event.admission.settled else ""
            return "host", _phase_words(event) + settled, _PHASE_TONES.get(phase_of(event), "plain")
        case events.BuildPolled(build=build):
            return "build", _build_words(build), "bad" if build.state == "rejected" else "plain"
        case events.CancelRequested():
            return "cancel", "asked the host to stop", "warning"
        case events.DownloadStarted(heads=heads):
            return "download", f"verified {counted(len(heads), 'stream')} from the host", "plain"
        case events.DownloadEnded():
            return "download", "in place, with the evidence", "quiet"
        # The rest are in a host's ledger.
        case events.WalletFunded():
            return "funded", f"{cents_text(event.cents)} for {event.game}", "plain"
        case events.HoldPlaced():
            return "hold", f"{cents_text(event.cents)} of {event.game}, for {event.name}", "plain"
        case events.BuildMoved(reason=reason):
            words = f"{event.build_id} is {event.state}" + (f": {reason}" if reason else "")
            return "build", words, "warning" if reason else "quiet"
        case events.HoldReturned():
            return "hold", f"returned for {event.build_id}", "plain"
        case events.QuoteIssued(quote=quote):
            return "quote", f"{cents_text(quote.total_cents)} for {quote.game}", "quiet"
        case events.ChargeMade():
            words = f"{cents_text(event.cents)} of {event.game}: {event.admission_id}"
            return "charge", words, "plain"
        case events.KeyClosed():
            return "refused", f"{event.key}: {event.message}", "warning"
        case events.WorkStarted():
            return "work", f"started {event.admission_id}", "plain"
        case events.WorkAssigned():
            return "work", f"{event.controller} plays as run {event.run_id}", "quiet"
        case events.CancelReceived():
            return "cancel", f"asked for {event.admission_id}", "warning"
        case events.ChargeSettled():
            refunded = cents_text(event.refunded_cents)
            return "settled", f"{event.admission_id} {event.outcome}; {refunded} refunded", "plain"
        case events.TokenIssued():
            return "token", f"{event.token_id} issued for {event.game}", "plain"
        case events.TokenRevoked():
            return "token", f"{event.token_id} revoked", "warning"
    return None


def _clues(state: Admission, request: AdmissionRequested) -> Iterator[Clue]:
    outcome, poll = state.outcome, state.poll
    if outcome is None:
        why = one_line(state.unanswered.reason) if state.unanswered else "no answer is recorded"
        mend = f"runtally hosted resolve --host {request.host} --game {request.game}"
        words = f"Unknown, so money may have moved: {why.rstrip('.')}. Run `{mend}`."
        yield "Payment", words, "bad", (state.unanswered or request).seq
    elif state.build:
        build = state.build.build
        yield "Build", _build_words(build), "bad" if build.reason else "plain", state.build.seq
    elif poll:
        yield "Phase", _phase_words(poll), _PHASE_TONES.get(phase_of(poll), "plain"), poll.seq
        stands = "settled" if state.settled else "not settled yet"
        tone: Tone = "plain" if state.settled else "warning"
        yield "Payment", f"{_money_words(poll)}; {stands}", tone, poll.seq
    elif described := describe(outcome):
        yield "Payment", f"{described[0].capitalize()}: {described[1]}", described[2], outcome.seq


def _request_words(request: AdmissionRequested) -> str:
    amount = "an unknown amount" if request.cents is None else cents_text(request.cents)
    what = f"a hold of {amount}" if request.kind == "build" else amount
    subject = request.subject or request.game
    return f"{what} to {request.host} for {subject}, {_CONSENTS[request.consent]}"


def _said(witness: str, reason: str | None) -> str:
    return _WITNESSES[witness] + (f": {one_line(reason)}" if reason else "")


def _phase_words(poll: AdmissionPolled) -> str:
    reason = (poll.job and poll.job.reason) or poll.admission.reason
    return phase_of(poll) + (f": {one_line(reason).rstrip('.')}" if reason else "")


def _money_words(poll: AdmissionPolled) -> str:
    charged, refunded = poll.admission.charged_cents, poll.admission.refunded_cents
    return f"{cents_text(charged)} charged, {cents_text(refunded)} refunded"


def _build_words(build: BuildState) -> str:
    reason = f" ({one_line(build.reason).rstrip('.')})" if build.reason else ""
    hold = "returned" if build.hold_returned else "still to be returned"
    return f"{build.state.replace('_', ' ')}{reason}; the hold is {hold}"
