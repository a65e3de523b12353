"""Everything that a post-mortem shows, from the same folds as the live run and the ledger."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from heapq import merge as in_order

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import RUNS, Entry, events
from runtally.projections import costs
from runtally.projections.admissions import HostedStatus, admission, status
from runtally.projections.costs import Economics, PricedDispatch, Rates, economics
from runtally.projections.fold import fold
from runtally.projections.money import Cost
from runtally.projections.play import Finding, Requirements, findings_in, recorded_requirements
from runtally.projections.replay._diagnosis import Clue, absence, diagnose
from runtally.projections.replay._hosted import downloaded
from runtally.projections.replay._timeline import TimelineEntry, TimelineFold
from runtally.projections.runs import RunStatus, as_of, run_status


class Recording(Struct, frozen=True):
    """A stream as it was read. `runner_alive` is None where nobody could look."""

    head: events.StreamHead
    entries: Sequence[Entry]
    runner_alive: bool | None = None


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
    timeline: list[TimelineEntry]
    economics: Economics
    max_usd: Decimal | None
    requirements: Requirements | None
    heads: list[events.StreamHead]


def post_mortem(
    recordings: Sequence[Recording], rates: Rates, now: datetime, *, past: bool = False
) -> PostMortem:
    """The first recording is what was asked for, and the rest belong to it, as a job's runs do."""
    streams = {recording.head.stream: recording.entries for recording in recordings}
    items = {stream: list(costs.priced(entries, rates)) for stream, entries in streams.items()}
    tallies = {stream: fold(items[stream], costs.TallyFold(stream)) for stream in streams}
    runs = {
        r.head.stream: as_of(run_status(r.head.stream, r.entries), now, runner_alive=r.runner_alive)
        for r in recordings
        if _is_run(r)
    }
    first = recordings[0]
    name = first.head.stream.rpartition("/")[2]
    checks = filter(None, map(recorded_requirements, streams.values()))
    payment = admission(first.head.stream, first.entries)
    starts = (e for e in first.entries if isinstance(e, events.RunStarted | events.JobStarted))
    live = {stream for stream, run in runs.items() if run.state == "running"}
    timelines = (fold(items[s], TimelineFold(s, live=s in live)) for s in streams)
    absent = [run_id for run_id in _planned(first.entries) if RUNS.stream(run_id) not in streams]
    money = economics(costs.merge_tallies(tallies.values()))
    if not first.head.seq or (absent and not runs):
        money = replace(money, cost=Cost(None, "unknown"))
    elif absent:
        money = replace(money, cost=costs.cost_of([("measured", money.cost.usd)], whole=False))
    diagnosis = [absence(first.head.stream, run_id) for run_id in absent]
    for stream, entries in streams.items():
        calls = costs.latest(item for item in items[stream] if isinstance(item, PricedDispatch))
        diagnosis += diagnose(stream, entries, calls, runs.get(stream), economics(tallies[stream]))
    return PostMortem(
        id=name,
        stream=first.head.stream,
        started_at=next((e.at for e in first.entries if isinstance(e, events.Event)), None),
        as_of=now if past else None,
        runs=list(runs.values()),
        admission=status(payment, now) if payment.request else None,
        diagnosis=diagnosis,
        findings=findings_in({stream: streams[stream] for stream in runs}),
        timeline=list(in_order(*timelines, key=lambda m: m.at.timestamp() if m.at else 0)),
        economics=money,
        max_usd=next((start.max_usd for start in starts), None),
        requirements=min(checks, key=lambda checked: checked.ok, default=None),
        heads=[recording.head for recording in recordings],
    )


def belonging(entries: Sequence[Entry]) -> list[str]:
    """The other streams that are part of this one's story."""
    return [RUNS.stream(run_id) for run_id in _planned(entries)] + downloaded(entries)


def _planned(entries: Sequence[Entry]) -> list[str]:
    jobs = (entry for entry in entries if isinstance(entry, events.JobStarted))
    return [run_id for job in jobs for run_id in job.run_ids]


def _is_run(recording: Recording) -> bool:
    """A copy that has lost its first lines has lost its name too."""
    signs = events.RunStarted | events.ActionStarted | events.RunEnded
    return RUNS.holds(recording.head.stream) or any(isinstance(e, signs) for e in recording.entries)
