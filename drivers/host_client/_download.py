"""Copying a settled job's streams and evidence into this journal, if all of them verify."""

from hashlib import sha256
from io import BytesIO

from msgspec import Struct

from runtally.drivers.host_api import Manifest, evidence_of
from runtally.drivers.host_client._host import Host
from runtally.drivers.reading import read_admission
from runtally.journal import JOBS, RUNS, Entry, Head, Journal, Problem, RuntallyError, events, scan
from runtally.projections.admissions import Admission
from runtally.projections.costs import Rates
from runtally.projections.play import Report, report

MAX_STREAMS = 16
MAX_STREAM_BYTES = 64 << 20
MAX_EVIDENCE_BYTES = 256 << 20
# From a host, these would add to our charges or take our own runs out of the books.
_CLIENT_ONLY_EVENTS = (events.AdmissionRequested, events.DownloadStarted, events.GapExplained)


class _Titled(Struct):
    title: str


class _StatedReport(Struct):
    id: str
    findings: list[_Titled]


def has_download(admission: Admission) -> bool:
    poll = admission.poll
    return bool(poll and poll.runs and admission.settled and not admission.downloaded)


def download(
    journal: Journal, host: Host, admission: Admission, rates: Rates
) -> tuple[Admission, Report, bool]:
    """Return the admission, a report from its streams, and whether the host's report agrees."""
    if not (admission.poll and admission.poll.job):
        raise _refused("the host names no job for it")
    job_id = admission.poll.job.job_id
    manifest = host.get(f"jobs/{job_id}/journal", Manifest)
    _check_names(manifest, job_id, {run.run_id for run in admission.poll.runs})
    files, entries = {}, {}
    for head in manifest.heads:
        data = host.download(f"jobs/{job_id}/journal/{head.stream}", MAX_STREAM_BYTES)
        files[head.stream], entries[head.stream] = data, _verified(journal, manifest, head, data)
    cited = {evidence_of(entry) for read in entries.values() for entry in read}
    for name in sorted(filter(None, cited)):
        _keep_evidence(journal, host, job_id, name)
    runs = {stream: read for stream, read in entries.items() if RUNS.holds(stream)}
    ours = report(manifest.report_id, runs, rates)
    theirs = host.get(f"jobs/{job_id}/report", _StatedReport)
    with journal.writer(admission.stream) as writer:
        # First, so that the host's dispatches are never counted as our own cost.
        writer.append(events.DownloadStarted(report_id=manifest.report_id, heads=manifest.heads))
        for stream, data in files.items():
            if not journal.path(stream).exists():
                journal.store_file(journal.path(stream), [data])
        writer.append(events.DownloadEnded())
    agrees = [f.title for f in theirs.findings] == [f.title for f in ours.findings]
    return read_admission(journal, admission.stream), ours, agrees


def _check_names(manifest: Manifest, job_id: str, run_ids: set[str]) -> None:
    allowed = {JOBS.stream(manifest.report_id), *map(RUNS.stream, run_ids)}
    streams = {head.stream for head in manifest.heads}
    if manifest.job_id != job_id or len(manifest.heads) > MAX_STREAMS or not streams <= allowed:
        raise _refused("it lists streams that are not this job's")
    if not streams & {JOBS.stream(manifest.report_id), RUNS.stream(manifest.report_id)}:
        raise _refused("its report is not named after its job or run")


def _verified(
    journal: Journal, manifest: Manifest, stated: events.StreamHead, data: bytes
) -> list[Entry]:
    head, stream = Head(), stated.stream
    entries = list(scan(BytesIO(data), stream, head))
    for entry in entries:
        if isinstance(entry, Problem) and entry.is_damage:
            raise _refused(str(entry))
    if (head.seq, head.hash.decode()) != (stated.seq, stated.hash):
        raise _refused(f"{stream} does not end where the host says")
    if any(isinstance(entry, _CLIENT_ONLY_EVENTS) for entry in entries):
        raise _refused(f"{stream} holds events that are no part of a run")
    path = journal.path(stream)
    if path.exists() and path.read_bytes() != data:
        raise _refused(f"this journal already has a different {stream}")
    theirs = {each.stream for each in manifest.heads}
    for cited in _cited_streams(entries):
        if cited not in theirs and (
            not events.is_id(cited.partition("/")[2]) or journal.path(cited).exists()
        ):
            raise _refused(f"{stream} claims a stream that is not its own")
    return entries


def _cited_streams(entries: list[Entry]) -> list[str]:
    runs = [run for e in entries if isinstance(e, events.JobStarted) for run in e.run_ids]
    jobs = [e.job_id for e in entries if isinstance(e, events.RunStarted) and e.job_id]
    return [*map(RUNS.stream, runs), *map(JOBS.stream, jobs)]


def _keep_evidence(journal: Journal, host: Host, job_id: str, name: str) -> None:
    if not journal.evidence_path(name).exists():
        data = host.download(f"jobs/{job_id}/evidence/{name}", MAX_EVIDENCE_BYTES)
        digest, _, suffix = name.partition(".")
        if sha256(data).hexdigest() != digest:
            raise _refused(f"the evidence {name} does not have that SHA-256")
        journal.keep_evidence(data, suffix)


def _refused(why: str) -> RuntallyError:
    return RuntallyError(f"The host's journal of the run was not kept: {why}.", code="bad_download")
