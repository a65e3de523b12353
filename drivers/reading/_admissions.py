"""Reading the admissions in a journal. Nothing here speaks to a host."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from itertools import takewhile

from runtally.journal import ADMISSIONS, BadInput, Journal
from runtally.journal.events import Event, is_id
from runtally.projections.admissions import Admission, admission

_UNDATED = datetime.max.replace(tzinfo=UTC)


def stream_for(key: str) -> str:
    """An imported key may be any text."""
    name = key if is_id(key) else f"key-{sha256(key.encode()).hexdigest()[:24]}"
    return ADMISSIONS.stream(name)


def read_admission(journal: Journal, stream: str, at: datetime | None = None) -> Admission:
    entries = journal.scan(stream)
    if at is not None:
        entries = takewhile(lambda e: not isinstance(e, Event) or e.at <= at, entries)
    return admission(stream, entries)


def read_admissions(journal: Journal, at: datetime | None = None) -> list[Admission]:
    """Oldest first. A stream that was opened and never written to is no admission."""
    read = (read_admission(journal, stream, at) for stream in journal.streams(ADMISSIONS))
    found = [each for each in read if each.request or each.outcome or +each.omitted]
    return sorted(found, key=lambda each: each.requested_at or _UNDATED)


def hosts_streams(journal: Journal) -> set[str]:
    return {stream for each in read_admissions(journal) for stream in each.hosts_streams}


def find_admission(admissions: Sequence[Admission], wanted: str) -> Admission:
    """By its key or its id, by a unique start of either, or as `latest`."""
    if wanted == "latest" and admissions:
        return admissions[-1]
    fitting = [each for each in admissions if wanted in (each.name, each.admission_id)] or [
        each
        for each in admissions
        if each.name.startswith(wanted) or (each.admission_id or "").startswith(wanted)
    ]
    if len(fitting) != 1:
        fits = f"fits {len(fitting)} admissions" if fitting else "fits no admission"
        raise BadInput(
            f"{wanted!r} {fits}. `runtally hosted status` lists them.", code="unknown_admission"
        )
    return fitting[0]
