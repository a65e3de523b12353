"""After play in a shared world: all its players replay their parts, to see which faults recur.

Nobody replays alone, and nothing is shrunk. The server remembers earlier players, so even a fault
that came back to one player may need another.
"""

import asyncio
import dataclasses
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from runtally.drivers.controllers import ScriptKind
from runtally.drivers.play._loop import PlayLog, play_steps
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.drivers.play._world import Follower, Member, Stage, World
from runtally.journal import DamagedJournal, Entry, RuntallyError, WriteFailed
from runtally.journal.events import (
    ReplayEnded,
    ReplayStarted,
)
from runtally.projections.play import (
    Part,
    findings,
    first_seen,
    obstacle,
    quiet_s,
    recorded_parts,
    recurrences,
    steps,
    types_a_password,
    why_unplayable,
    with_old_codes,
)


def as_recorded(plan: Plan, runs: Sequence[Sequence[Entry]], until: datetime) -> Plan:
    """The plan's players make the moves of these runs. One who came later stays away."""

    def follower(spec: RunSpec, part: Part) -> RunSpec:
        kind = ScriptKind("script", spec.kind.settings)
        briefing = dataclasses.replace(spec.briefing, steps=None)
        return dataclasses.replace(spec, kind=kind, briefing=briefing, part=part)

    specs = tuple(map(follower, plan.specs, recorded_parts(runs, until)))
    return dataclasses.replace(plan, specs=specs, quiet_s=quiet_s(runs, until))


class Rerun:
    """Each run comes here when it has played and reported, and stays open for the replay."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._logs = plan, dict[int, PlayLog]()
        self._seconds, self._over = 0.0, asyncio.Event()

    async def confirm(self, spec: RunSpec, log: PlayLog, seconds: float) -> None:
        """The last to come replays for all."""
        self._logs[spec.briefing.player], self._seconds = log, max(self._seconds, seconds)
        if len(self._logs) == len(self._plan.specs):
            logs = [self._logs[player] for player in sorted(self._logs)]
            await _confirm(self._plan, logs, self._seconds)
            self._over.set()
        await self._over.wait()


async def _confirm(plan: Plan, logs: Sequence[PlayLog], seconds: float) -> None:
    then = [list(log.written) for log in logs]
    found = [findings(log.run_id, log.written)[0] for log in logs]
    times = [
        first_seen(finding, entries)
        for entries, own in zip(then, found, strict=True)
        for finding in own
        if not why_unplayable(finding, finding.actions)
    ]
    if not (times and seconds):
        return
    plan = as_recorded(plan, then, max(times))
    if any(types_a_password(cue.move for cue in spec.part) for spec in plan.specs):
        return
    for log in logs:
        taken = (s for s in steps(log.written) if s.again and s.started)
        numbers = tuple(s.number for s in taken if s.started and s.started.at <= max(times))
        await log.append(ReplayStarted(actions=numbers))
    world, drafts = World(plan), [log.for_replay(plan.rates) for log in logs]
    ends = [ReplayEnded(outcome="time_limit")] * len(logs)

    async def replay(player: int) -> None:
        ends[player] = await _replay(
            plan, plan.specs[player], world.members[player], drafts[player]
        )

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await side_by_side(map(replay, range(len(logs))))
    now = with_old_codes(then, [draft.written for draft in drafts])
    for log, ended, own, entries in zip(logs, ends, found, now, strict=True):
        played, replayed = steps(log.written), steps(entries)
        why = next(filter(None, (obstacle(step, played) for step in replayed)), None)
        if why and ended.outcome == "played":
            ended = ReplayEnded(outcome="blocked", detail=why)
        await log.append(replace(ended, recurred=recurrences(own, replayed)))


async def _replay(plan: Plan, spec: RunSpec, member: Member, log: PlayLog) -> ReplayEnded:
    try:
        await member.arrive()
        stop = await play_steps(plan, spec, Follower(member), log, member)
    except (WriteFailed, DamagedJournal):
        raise
    except RuntallyError as error:
        return ReplayEnded(outcome="error", detail=str(error))
    finally:
        member.reach(Stage.LEAVING)
    if stop.reason == "finished":
        return ReplayEnded(outcome="played")
    return ReplayEnded(outcome="blocked" if stop.detail else "time_limit", detail=stop.detail)


async def side_by_side(works: Iterable[Coroutine[object, object, None]]) -> None:
    """If one fails, the rest are cancelled and its error is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
