"""A run's status: what it was, how far it got and how it ended."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import RUNS, Entry
from runtally.journal.events import (
    ActionEnded,
    DispatchCorrected,
    DispatchEnded,
    DispatchStarted,
    DispatchWithdrawn,
    Event,
    HeartbeatSent,
    ImportWithdrawn,
    NavigationRefused,
    NoteAdded,
    ResourceAcquired,
    ResourceReleased,
    RunEnded,
    Runner,
    RunStarted,
    StreamRecovered,
    StreamSalvaged,
)
from runtally.projections.fold import fold, omission

# `open` is a run with no end and no heartbeat, such as a captured program: it may be either.
State = Literal["running", "interrupted", "open", "finished", "failed", "refused", "stopped"]

# Others append these once a run is dead, so they are no sign of life.
ADDED_LATER = (
    ResourceReleased,
    DispatchCorrected,
    DispatchWithdrawn,
    StreamRecovered,
    StreamSalvaged,
)
_STATES: dict[str, State] = {"error": "failed", "refused": "refused", "signal": "stopped"}
_LATER_PART = re.compile(r"(.*\d{8}-\d{6}-[0-9a-f]{6})\.(\d+)")


def part_name(run_id: str, number: int) -> str:
    """A long captured run has several streams, its parts: ID, ID.2, ID.3 and so on."""
    return run_id if number == 1 else f"{run_id}.{number}"


def split_part(name: str) -> tuple[str, int]:
    """The run's id or stream, and the part's number."""
    found = _LATER_PART.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, 1)


class RunStatus(Struct):
    run_id: str
    state: State = "open"
    kind: str | None = None
    subject: str | None = None
    controller: str | None = None
    persona: str | None = None
    job_id: str | None = None
    simulated: bool = False
    started_at: datetime | None = None
    last_at: datetime | None = None
    ended: str | None = None
    detail: str | None = None
    code: str | None = None
    actions: int = 0
    changed: int = 0
    refusals: int = 0
    notes: int = 0
    complete: bool = True
    runner: Runner | None = None
    heartbeat_s: int | None = None
    undone: bool = False

    @property
    def may_go_on(self) -> bool:
        return self.state in ("running", "open")


class RunFold:
    """It goes on from `before`, which had `omitted` lines missing, if that is given."""

    def __init__(self, stream: str, before: RunStatus | None = None, omitted: int = 0) -> None:
        self._run, self.omitted = before or RunStatus(RUNS.id_of(stream)), omitted

    def step(self, entry: Entry) -> None:
        run = self._run
        if type(entry) is DispatchStarted or type(entry) is DispatchEnded:  # most events, by far
            run.last_at = entry.at
            return
        if omitted := omission(entry):
            self.omitted += omitted[1]
        if isinstance(entry, Event) and not isinstance(entry, ADDED_LATER):
            run.started_at, run.last_at = run.started_at or entry.at, entry.at
        match entry:
            case ActionEnded(changed=changed):
                run.actions += 1
                run.changed += changed
            case NavigationRefused(count=count):
                run.refusals += count
            case NoteAdded():
                run.notes += 1
            case HeartbeatSent(within_s=within_s):
                run.heartbeat_s = within_s
            case RunStarted():
                run.kind, run.subject, run.simulated = entry.kind, entry.subject, entry.simulated
                run.controller, run.persona = entry.controller, entry.persona
                run.job_id, run.runner = entry.job_id, entry.runner
                run.state, run.ended, run.detail, run.code = "open", None, None, None
            case ImportWithdrawn():
                run.undone = True
            case RunEnded(reason=reason):
                run.ended, run.detail, run.code = reason, entry.detail, entry.code
                run.state = _STATES.get(reason, "finished")

    def view(self) -> RunStatus:
        """The status by the events alone. `as_of` tells running from interrupted."""
        return replace(self._run, complete=not self.omitted)


def as_of(run: RunStatus, now: datetime, *, runner_alive: bool | None = None) -> RunStatus:
    """`runner_alive` is what the runner's own machine can see, and outranks the heartbeat."""
    if run.state != "open":
        return run
    if runner_alive is None and run.heartbeat_s is not None and run.last_at:
        runner_alive = now - run.last_at <= timedelta(seconds=run.heartbeat_s)
    if runner_alive is None:
        return run
    return replace(run, state="running" if runner_alive else "interrupted")


def unreleased(entries: Iterable[Entry]) -> list[ResourceAcquired]:
    held = {}
    for entry in entries:
        if isinstance(entry, ResourceAcquired):
            held[entry.resource_id] = entry
        elif isinstance(entry, ResourceReleased):
            held.pop(entry.resource_id, None)
    return list(held.values())


def run_status(stream: str, entries: Iterable[Entry]) -> RunStatus:
    return fold(entries, RunFold(stream))
