"""Ending an unknown payment on the host's word."""

from runtally.drivers.host_api import PaymentKey, Resolution
from runtally.drivers.host_client._host import Host, HostRefused, NoAnswer, what_happened
from runtally.drivers.host_client._payment import acceptance
from runtally.drivers.host_client._polls import admissions_at
from runtally.drivers.reading import read_admission, read_admissions
from runtally.journal import Journal, RuntallyError
from runtally.journal.events import AdmissionVoided, Event
from runtally.projections.admissions import Account, Admission, unreadable


def resolve(journal: Journal, host: Host) -> list[Admission]:
    """Ask about every unknown payment, and every outcome that rests on a person's word alone."""
    try:
        asked = (_ask_about(journal, host, each) for each in admissions_at(journal, host))
        resolved = [admission for admission in asked if admission]
    except (NoAnswer, HostRefused) as error:
        _check_none_left(journal, host, what_happened(error))
        raise
    if hidden := unreadable(read_admissions(journal), "A payment may still be unknown"):
        raise hidden
    return resolved


def _ask_about(journal: Journal, host: Host, admission: Admission) -> Admission | None:
    request = admission.request
    if request is None or not (admission.payment == "unknown" or admission.by_person):
        return None
    if admission.omitted["damaged"] or admission.omitted["unknown"]:
        return None  # It may hold an outcome that cannot be read, and must not stop the others.
    # A new host at an old address would void a key that the old one may have charged.
    if request.host_id not in (None, host.capabilities.host_id):
        if admission.by_person:
            return None
        raise NoAnswer(f"{host.url} is no longer the host that was paid.")
    with journal.writer(admission.stream) as writer:
        writer.extend(_outcome(host, request.key))
    return read_admission(journal, admission.stream)


def _outcome(host: Host, key: str) -> list[Event]:
    answer = host.post("hosted/resolutions", PaymentKey(key), Resolution)
    if taken := answer.admission or answer.build:
        return acceptance(key, taken, "resolve")
    if answer.void and answer.key == key:
        return [AdmissionVoided(by="resolve")]
    raise NoAnswer(f"{host.url} neither showed the payment nor voided it.")


def _check_none_left(journal: Journal, host: Host, why: str) -> None:
    for admission in filter(Account(host.url, host.game).holds, read_admissions(journal)):
        if admission.payment == "unknown":
            raise RuntallyError(
                f"{why} The payment is still unknown: try again, or find out and run "
                f"`runtally hosted resolve {admission.name} --record charged|void --reason TEXT`.",
                code="payment_unknown",
            )
