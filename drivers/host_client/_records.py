"""What enters an admission's stream with no host to ask: a person's word, and imported files."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from runtally.drivers.files import read_text
from runtally.drivers.host_client._address import host_address
from runtally.drivers.reading import read_admission, stream_for
from runtally.journal import BadInput, Journal
from runtally.journal.events import AdmissionAccepted, AdmissionRequested, AdmissionVoided, Id, Word
from runtally.projections.admissions import Admission


class AdmissionFile(Struct, frozen=True, rename="camel"):
    schema: Literal["ravensight-hosted-admission-journal/v1"]
    api_url: str
    game_id: Id
    quote_id: Word
    plan_hash: Word
    idempotency_key: Word
    phase: str
    created_at: datetime


class ImportedAdmission(Struct, frozen=True):
    file: str
    key: str
    phase: str
    result: Literal["imported", "already_there", "skipped"]


def record_outcome(journal: Journal, admission: Admission, charged: bool, reason: str) -> Admission:
    if admission.payment != "unknown":
        raise BadInput(f"The payment of {admission.name} is already {admission.payment}.")
    if not reason.strip():
        raise BadInput("Say how you know the outcome, with --reason.")
    cents = admission.request.cents if admission.request else None
    with journal.writer(admission.stream) as writer:
        if charged:
            writer.append(AdmissionAccepted(by="person", cents=cents, reason=reason))
        else:
            writer.append(AdmissionVoided(by="person", reason=reason))
    return read_admission(journal, admission.stream)


def import_files(journal: Journal, paths: list[Path]) -> list[ImportedAdmission]:
    """A folder stands for its JSON files. If any file cannot be read, none is imported."""
    files = [
        f for path in paths for f in (sorted(path.glob("*.json")) if path.is_dir() else [path])
    ]
    if not files:
        raise BadInput(f"There is no .json file in {paths[0]}. Check the path.")
    read = [(path, *_read(path)) for path in files]
    return [
        ImportedAdmission(str(path), request.key, phase, _add(journal, request, phase))
        for path, request, phase in read
    ]


def _read(path: Path) -> tuple[AdmissionRequested, str]:
    try:
        file = msgspec.json.decode(read_text(path), type=AdmissionFile)
        host = host_address(file.api_url)
    except (msgspec.DecodeError, RecursionError, BadInput) as error:
        raise BadInput(
            f"{path} is not an admission file ({str(error).rstrip('.')}). Nothing was imported."
        ) from error
    at = file.created_at
    request = AdmissionRequested(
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


def _add(
    journal: Journal, request: AdmissionRequested, phase: str
) -> Literal["imported", "already_there", "skipped"]:
    if phase != "admission_unknown":
        return "skipped"
    stream = stream_for(request.key)
    with journal.writer(stream) as writer:
        there = read_admission(journal, stream).request
        if there is None:
            writer.append(request)
        elif (there.game, there.plan_hash) != (request.game, request.plan_hash):
            raise BadInput(f"The key {request.key} is already in the journal for another payment.")
    return "already_there" if there else "imported"
