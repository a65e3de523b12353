"""Everything that a post-mortem shows, from the same folds as the live run and the ledger."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from heapq import merge as in_order

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import RUNS, Entry, events
from runtally.projections import costs
from runtally.projections.admissions import HostedStatus, admission, status
from runtally.projections.costs import Economics, economics
from runtally.projections.money import Cost
from runtally.projections.play import Finding, Requirements, findings_in, recorded_requirements
from runtally.projections.replay._diagnosis import Clue, absence, diagnose
from runtally.projections.replay._hosted import downloaded
from runtally.projections.replay._recording import Again, Recording
from runtally.projections.replay._timeline import TimelineEntry
from runtally.projections.runs import RunStatus


class PostMortem(Struct, frozen=True):
    """`id` is the first recording's. `max_usd` is its cap, and `as_of` is set for a past moment."""

    id: str
    stream: str
    started_at: datetime | None
    as_of: datetime | None
    runs: list[RunStatus]
    admission: HostedStatus | None
    diagnosis: list[Clue]
    findings: list[Finding]
    timeline: Iterable[TimelineEntry]
    economics: Economics
    max_usd: Decimal | None
    requirements: Requirements | None
    heads: list[events.StreamHead]


def post_mortem(
    recordings: Sequence[Recording], now: datetime, *, past: bool = False
) -> PostMortem:
    """The first recording is what was asked for, and the rest belong to it, as a job's runs do."""
    streams = {recording.head.stream: recording.entries for recording in recordings}
    runs = {r.head.stream: r.run for r in recordings if _is_run(r)}
    first = recordings[0]
    name = first.head.stream.rpartition("/")[2]
    checks = filter(None, map(recorded_requirements, streams.values()))
    payment = admission(first.head.stream, first.entries)
    starts = (e for e in first.entries if isinstance(e, events.RunStarted | events.JobStarted))
    absent = [run_id for run_id in _planned(first.entries) if RUNS.stream(run_id) not in streams]
    money = economics(costs.merge_tallies(r.tally for r in recordings))
    if not first.head.seq or (absent and not runs):
        money = replace(money, cost=Cost(None, "unknown"))
    elif absent:
        money = replace(money, cost=costs.cost_of([("measured", money.cost.usd)], whole=False))
    diagnosis = [absence(first.head.stream, run_id) for run_id in absent]
    for recording in recordings:
        diagnosis += diagnose(recording, runs.get(recording.head.stream))
    return PostMortem(
        id=name,
        stream=first.head.stream,
        started_at=next((e.at for e in first.entries if isinstance(e, events.Event)), None),
        as_of=now if past else None,
        runs=list(runs.values()),
        admission=status(payment, now) if payment.request else None,
        diagnosis=diagnosis,
        findings=findings_in({stream: streams[stream] for stream in runs}),
        timeline=Again(lambda: in_order(*(r.timeline for r in recordings), key=_time)),
        economics=money,
        max_usd=next((start.max_usd for start in starts), None),
        requirements=min(checks, key=lambda checked: checked.ok, default=None),
        heads=[recording.head for recording in recordings],
    )


def belonging(entries: Sequence[Entry]) -> list[str]:
    """The other streams that are part of this one's story."""
    return [RUNS.stream(run_id) for run_id in _planned(entries)] + downloaded(entries)


def _time(moment: TimelineEntry) -> float:
    return moment.at.timestamp() if moment.at else 0


def _planned(entries: Sequence[Entry]) -> list[str]:
    jobs = (entry for entry in entries if isinstance(entry, events.JobStarted))
    return [run_id for job in jobs for run_id in job.run_ids]


def _is_run(recording: Recording) -> bool:
    """A copy that has lost its first lines has lost its name too."""
    signs = events.RunStarted | events.ActionStarted | events.RunEnded
    return RUNS.holds(recording.head.stream) or any(isinstance(e, signs) for e in recording.entries)
