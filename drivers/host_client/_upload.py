"""Uploading a build: pay its hold, send its bytes, and wait for the host to validate it."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from secrets import token_hex

from runtally.drivers.builds import Preflight, preflight
from runtally.drivers.host_api import PaymentKey, Profile, Resolution
from runtally.drivers.host_client._host import Host, HostRefused, NoAnswer, what_happened
from runtally.drivers.host_client._payment import pay
from runtally.drivers.host_client._polls import POLL_S, poll
from runtally.journal import BadInput, Journal, Refused, RuntallyError
from runtally.journal.events import AdmissionRequested, BuildState, Consent
from runtally.projections.admissions import Admission
from runtally.projections.wallet import HoldRequest

_PIECE_BYTES = 256 << 10
_VALIDATION_WAIT_S = 600


def plan_upload(host: Host, path: Path, wanted: str | None) -> tuple[Profile, Preflight]:
    profiles = host.capabilities.profiles
    matching = [profile for profile in profiles if wanted in (None, profile.name)]
    if len(matching) != 1:
        names = ", ".join(profile.name for profile in profiles) or "none"
        raise BadInput(f"Choose one of the host's profiles with --profile. It has: {names}.")
    checked = preflight(path, matching[0].limits)
    if checked.problems:
        raise Refused(
            f"{path.name} cannot be played: {'; '.join(checked.problems)}. "
            "Nothing was sent or held; pack the build again.",
            code="bad_archive",
        )
    return matching[0], checked


def upload(
    journal: Journal,
    host: Host,
    path: Path,
    profile: Profile,
    consent: Consent,
    on_sent: Callable[[int], object],
) -> BuildState:
    """Return the build once the host has validated it and returned the hold."""
    with path.open("rb") as file:
        digest, size = file_digest(file, "sha256").hexdigest(), file.tell()
    key, name = f"build-{token_hex(12)}", journal.scrub(path.name)[:200]
    request = AdmissionRequested(
        key=key,
        kind="build",
        host=host.url,
        game=host.game,
        consent=consent,
        cents=profile.hold_cents,
        host_id=host.capabilities.host_id,
        subject=name,
    )
    body = HoldRequest(key, profile.name, name, size, digest, profile.hold_cents)
    hold, _ = pay(journal, request, lambda: host.post("hosted/builds", body, BuildState))
    try:
        route = f"hosted/builds/{hold.admission_id}/archive"
        host.put(route, _pieces(path, size, on_sent), size, BuildState)
        return _wait_for_validation(journal, host, hold)
    except (NoAnswer, HostRefused) as error:
        with suppress(RuntallyError):
            # Resolving a hold ends its upload, if the host is still waiting for the bytes.
            host.post("hosted/resolutions", PaymentKey(key), Resolution)
            poll(journal, host, hold)
        raise NoAnswer(
            f"{what_happened(error)} The host returns the hold by itself; "
            "see `runtally build status`."
        ) from error


def _pieces(path: Path, size: int, on_sent: Callable[[int], object]) -> Iterator[bytes]:
    with path.open("rb") as file:
        while left := size - file.tell():
            if not (piece := file.read(min(left, _PIECE_BYTES))):
                raise NoAnswer(f"{path.name} shrank while it was being sent.")
            yield piece
            on_sent(len(piece))


def _wait_for_validation(journal: Journal, host: Host, hold: Admission) -> BuildState:
    deadline = time.monotonic() + _VALIDATION_WAIT_S
    while time.monotonic() < deadline:
        hold = poll(journal, host, hold)
        if hold.settled and hold.build:
            return hold.build.build
        time.sleep(POLL_S)
    raise NoAnswer(f"{host.url} has not validated the build in {_VALIDATION_WAIT_S // 60} minutes.")
