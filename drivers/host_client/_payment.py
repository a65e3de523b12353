"""The one way that money leaves: decide, journal the intent, send once, journal the outcome.

Processes that pay for one game share a lock, so a payment with no outcome is never just in flight.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from msgspec.structs import asdict

from runtally.drivers.host_api import money_lock
from runtally.drivers.host_client._host import Host, HostRefused, NoAnswer
from runtally.drivers.reading import read_admission, read_admissions, stream_for
from runtally.journal import ADMISSIONS, Journal, Refused, RuntallyError, WriteFailed, Writer
from runtally.journal.events import (
    AdmissionAccepted,
    AdmissionPolled,
    AdmissionRefused,
    AdmissionRequested,
    AdmissionState,
    AdmissionUnanswered,
    BuildPolled,
    BuildState,
    Consent,
    Event,
    HostQuote,
    Witness,
)
from runtally.projections.admissions import Account, Admission, objection, payment_key
from runtally.projections.wallet import PaymentRequest

Receipt = AdmissionState | BuildState

_LOCK_WAIT_S = 120


def check_may_pay(journal: Journal, account: Account, key: str | None = None) -> Admission | None:
    """Raise now if `pay` would, so that nobody is asked for consent in vain.

    Returns the admission if this journal has already paid under `key`.
    """
    if not journal.streams(ADMISSIONS):
        return None
    with _payment_lock(journal, account):
        return _decide(journal, account, key)


def pay_for_run(
    journal: Journal, host: Host, quote: HostQuote, consent: Consent, subject: str | None
) -> tuple[Admission, bool]:
    key = payment_key(quote)
    request = AdmissionRequested(
        key=key,
        kind="run",
        host=host.url,
        game=host.game,
        consent=consent,
        cents=quote.due_cents,
        host_id=quote.host_id,
        subject=subject,
        quote=quote,
        quote_id=quote.quote_id,
        plan_hash=quote.plan_hash,
    )
    body = PaymentRequest(key, quote.quote_id, quote.plan_hash, quote.due_cents)
    return pay(journal, request, lambda: host.post("hosted/runs", body, AdmissionState))


def pay(
    journal: Journal, request: AdmissionRequested, send: Callable[[], Receipt]
) -> tuple[Admission, bool]:
    """Return the accepted admission, and False if this journal had already paid for it."""
    account, stream = Account(request.host, request.game, request.host_id), stream_for(request.key)
    with _payment_lock(journal, account):
        if paid := _decide(journal, account, request.key):
            return paid, False
        try:
            with journal.writer(stream) as writer:
                writer.append(request)
                _send_once(writer, request, send)
        except WriteFailed as error:
            raise Refused(f"No payment was sent. {error}", code=error.code) from error
    return read_admission(journal, stream), True


def acceptance_events(key: str, receipt: Receipt, by: Witness) -> list[Event]:
    if receipt.key != key:
        raise NoAnswer("The host answered for another payment.")
    if isinstance(receipt, BuildState):
        held = AdmissionAccepted(by=by, admission_id=receipt.build_id, cents=receipt.hold_cents)
        return [held, BuildPolled(build=receipt)]
    paid = AdmissionAccepted(by=by, admission_id=receipt.admission_id, cents=receipt.charged_cents)
    return [paid, AdmissionPolled(admission=receipt)]


def _decide(journal: Journal, account: Account, key: str | None) -> Admission | None:
    known = read_admissions(journal)
    if why := objection(known, account, key):
        raise why
    return next((each for each in filter(account.holds, known) if each.name == key), None)


def _send_once(writer: Writer, request: AdmissionRequested, send: Callable[[], Receipt]) -> None:
    try:
        try:
            writer.extend(acceptance_events(request.key, send(), "reply"))
        except HostRefused as refused:
            writer.append(AdmissionRefused(**asdict(refused.failure)))
            raise
    except HostRefused:
        raise
    except (Exception, KeyboardInterrupt) as error:
        reason = str(error) or "The client was stopped while it waited."
        with suppress(RuntallyError):  # A request with no outcome already reads as unknown.
            writer.append(AdmissionUnanswered(reason=reason))
        raise RuntallyError(
            f"{reason} Money may have moved, so run "
            f"`runtally hosted resolve --host {request.host} --game {request.game}`.",
            code="payment_unknown",
        ) from error


def _payment_lock(journal: Journal, account: Account) -> AbstractContextManager[None]:
    busy = RuntallyError(
        f"Nothing was sent, because another process is still paying for {account.game}. "
        "Wait for it, or stop it and run `runtally hosted resolve`.",
        code="payment_unknown",
    )
    return money_lock(journal, f"{ADMISSIONS}/.{account.game}.lock", busy, _LOCK_WAIT_S)
