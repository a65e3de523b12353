"""Polling a host for the state of admissions, and journalling what changed."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from runtally.drivers.host_api import Plays
from runtally.drivers.host_client._host import Host, NoAnswer
from runtally.drivers.reading import read_admission, read_admissions
from runtally.journal import BadInput, Journal, RuntallyError, events
from runtally.projections.admissions import Admission, status

POLL_S = 0.5
# How long `wait` keeps trying a host that is down, as during a restart.
MAX_DOWNTIME_S = 60


def admissions_at(journal: Journal, host: Host) -> list[Admission]:
    return list(filter(host.account.holds, read_admissions(journal)))


def is_under_way(admission: Admission, host: Host) -> bool:
    """Whether a poll could change anything. A damaged stream could not store the answer."""
    if admission.admission_id is None or admission.omitted["damaged"]:
        return False
    if admission.request and admission.request.host_id not in (None, host.capabilities.host_id):
        return False  # Another host had this address then.
    if not admission.is_run:
        return not admission.settled
    # The reply to a payment has no job in it, even when the admission is long over.
    last = admission.poll
    lacks_job = last is None or (last.admission.job_id is not None and last.job is None)
    return lacks_job or not status(admission, datetime.now(UTC)).terminal


def poll(journal: Journal, host: Host, admission: Admission) -> Admission:
    polled = _poll_run(host, admission) if admission.is_run else _poll_build(host, admission)
    last = admission.poll or admission.build
    # Scrubbed first, or a reason with a secret in it would look changed at every poll.
    if last and journal.scrub_event(polled) == replace(last, seq=polled.seq, at=polled.at):
        return admission
    return append_to(journal, admission, polled)


def append_to(journal: Journal, admission: Admission, event: events.Event) -> Admission:
    """Return the admission as it stands with the event."""
    with journal.writer(admission.stream) as writer:
        writer.append(event)
    return read_admission(journal, admission.stream)


def wait(
    journal: Journal, host: Host, admission: Admission, on_poll: Callable[[Admission], object]
) -> Admission:
    heard_at = time.monotonic()
    while True:
        try:
            admission, heard_at = poll(journal, host, admission), time.monotonic()
        except NoAnswer:
            if time.monotonic() - heard_at > MAX_DOWNTIME_S:
                raise
        else:
            on_poll(admission)
            if status(admission, datetime.now(UTC)).terminal:
                return admission
        time.sleep(POLL_S)


def cancel(journal: Journal, host: Host, admission: Admission) -> Admission:
    if admission.admission_id is None:
        raise BadInput(
            f"The payment of {admission.name} is {admission.payment}, so the host has no run to "
            "cancel. `runtally hosted resolve` asks it about unknown payments."
        )
    if not admission.settled:
        append_to(journal, admission, events.CancelRequested())
        host.post(f"hosted/runs/{admission.admission_id}/cancel", {}, events.AdmissionState)
    return poll(journal, host, read_admission(journal, admission.stream))


def _poll_run(host: Host, admission: Admission) -> events.AdmissionPolled:
    state = host.get_if_there(f"hosted/runs/{admission.admission_id}", events.AdmissionState)
    if state is None:
        raise _unknown_to_host(host, admission)
    _expect(admission, state.admission_id == admission.admission_id)
    job = host.get_if_there(f"jobs/{state.job_id}", events.JobState) if state.job_id else None
    if job is None:
        return events.AdmissionPolled(admission=state)
    _expect(admission, (job.admission_id, job.job_id) == (state.admission_id, state.job_id))
    plays = host.get_if_there(f"jobs/{job.job_id}/runs", Plays) or Plays(job.job_id, ())
    _expect(admission, plays.job_id == job.job_id)
    return events.AdmissionPolled(admission=state, job=job, runs=plays.runs)


def _poll_build(host: Host, admission: Admission) -> events.BuildPolled:
    build = host.get_if_there(f"hosted/builds/{admission.admission_id}", events.BuildState)
    if build is None:
        raise _unknown_to_host(host, admission)
    _expect(admission, build.build_id == admission.admission_id)
    return events.BuildPolled(build=build)


def _expect(admission: Admission, is_ours: bool) -> None:
    if not is_ours:
        raise RuntallyError(
            f"The host answered for another admission than {admission.admission_id}, "
            "so the answer was not recorded.",
            code="wrong_admission",
        )


def _unknown_to_host(host: Host, admission: Admission) -> RuntallyError:
    return RuntallyError(
        f"{host.url} does not know {admission.admission_id}, which this journal paid for. "
        "Ask its operator whether its journal was replaced.",
        code="wrong_admission",
    )
