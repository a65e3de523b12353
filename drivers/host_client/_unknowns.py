"""Payments whose outcome is unknown: asking the host, recording one by hand, and importing."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from runtally.drivers.files import read_text
from runtally.drivers.host_api import PaymentKey, Resolution
from runtally.drivers.host_client._host import (
    Host,
    HostRefused,
    NoAnswer,
    host_address,
    what_happened,
)
from runtally.drivers.host_client._payment import acceptance_events
from runtally.drivers.host_client._polls import admissions_at, append_to
from runtally.drivers.reading import read_admission, read_admissions, stream_for
from runtally.journal import BadInput, Journal, RuntallyError, events
from runtally.projections.admissions import Account, Admission, unreadable

ImportResult = Literal["imported", "already_there", "skipped"]


def resolve(journal: Journal, host: Host) -> list[Admission]:
    """Ask about every unknown payment, and every outcome that was only recorded by hand."""
    try:
        asked = (_ask_about(journal, host, each) for each in admissions_at(journal, host))
        resolved = [admission for admission in asked if admission]
    except (NoAnswer, HostRefused) as error:
        _raise_if_unknown(journal, host, what_happened(error))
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


def _outcome(host: Host, key: str) -> list[events.Event]:
    answer = host.post("hosted/resolutions", PaymentKey(key), Resolution)
    if receipt := answer.admission or answer.build:
        return acceptance_events(key, receipt, "resolve")
    if answer.void and answer.key == key:
        return [events.AdmissionVoided(by="resolve")]
    raise NoAnswer(f"{host.url} neither showed the payment nor voided it.")


def _raise_if_unknown(journal: Journal, host: Host, why: str) -> None:
    for admission in filter(Account(host.url, host.game).holds, read_admissions(journal)):
        if admission.payment == "unknown":
            raise RuntallyError(
                f"{why} The payment is still unknown: try again, or ask the host's operator and "
                f"run `runtally hosted resolve {admission.name} "
                "--record charged|void --reason TEXT`.",
                code="payment_unknown",
            )


class AdmissionFile(Struct, frozen=True, rename="camel"):
    schema: Literal["ravensight-hosted-admission-journal/v1"]
    api_url: str
    game_id: events.Id
    quote_id: events.Word
    plan_hash: events.Word
    idempotency_key: events.Word
    phase: str
    created_at: datetime


class ImportedAdmission(Struct, frozen=True):
    file: str
    key: str
    phase: str
    result: ImportResult


def record_outcome(journal: Journal, admission: Admission, charged: bool, reason: str) -> Admission:
    if admission.payment != "unknown":
        raise BadInput(f"The payment of {admission.name} is already {admission.payment}.")
    if not reason.strip():
        raise BadInput("Say how you know the outcome, with --reason.")
    cents = admission.request.cents if admission.request else None
    if charged:
        accepted = events.AdmissionAccepted(by="person", cents=cents, reason=reason)
        return append_to(journal, admission, accepted)
    return append_to(journal, admission, events.AdmissionVoided(by="person", reason=reason))


def import_files(journal: Journal, paths: list[Path]) -> list[ImportedAdmission]:
    """A folder stands for its JSON files. If any file cannot be read, none is imported."""
    files: list[Path] = []
    for path in paths:
        files += sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise BadInput(f"There is no .json file in {paths[0]}. Check the path.")
    read = [(path, *_read(path)) for path in files]
    return [
        ImportedAdmission(str(path), request.key, phase, _add(journal, request, phase))
        for path, request, phase in read
    ]


def _read(path: Path) -> tuple[events.AdmissionRequested, str]:
    try:
        file = msgspec.json.decode(read_text(path), type=AdmissionFile)
        host = host_address(file.api_url)
    except (msgspec.DecodeError, RecursionError, BadInput) as error:
        raise BadInput(
            f"{path} is not an admission file ({str(error).rstrip('.')}). Nothing was imported."
        ) from error
    at = file.created_at
    request = events.AdmissionRequested(
        key=file.idempotency_key,
        kind="run",
        host=host,
        game=file.game_id,
        consent="imported",
        quote_id=file.quote_id,
        plan_hash=file.plan_hash,
        created_at=at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC),
    )
    return request, file.phase


def _add(journal: Journal, request: events.AdmissionRequested, phase: str) -> ImportResult:
    if phase != "admission_unknown":
        return "skipped"
    stream = stream_for(request.key)
    with journal.writer(stream) as writer:
        existing = read_admission(journal, stream).request
        if existing is None:
            writer.append(request)
        elif (existing.game, existing.plan_hash) != (request.game, request.plan_hash):
            raise BadInput(f"The key {request.key} is already in the journal for another payment.")
    return "already_there" if existing else "imported"
