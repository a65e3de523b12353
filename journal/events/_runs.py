"""Events that any run has, whether it plays a game, captures a program or imports a log."""

from decimal import Decimal
from typing import Literal

from runtally.journal.events._base import Count, Event, Name, Part

Severity = Literal["blocker", "major", "minor"]
# Who made a note. All but the first two are automatic.
NoteSource = Literal[
    "person", "controller", "console", "exception", "network", "refusal", "page", "driver"
]
EndReason = Literal[
    "finished",
    "quit",
    "action_limit",
    "time_limit",
    "budget",
    "stuck",
    "refused",
    "error",
    "signal",
]


class Runner(Part, frozen=True, kw_only=True):
    """The process that writes a run, so that its own machine can tell at once that it died."""

    machine: Name
    pid: Count
    started_ms: Count


class RunStarted(Event, tag="run.started", frozen=True, kw_only=True):
    """A run began. `subject` is the game, the program or the log that it is about."""

    kind: Literal["play", "capture", "import"]
    subject: str
    controller: Name | None = None
    persona: str | None = None
    brief: str | None = None
    job_id: Name | None = None
    seed: int | None = None
    max_actions: Count | None = None
    max_usd: Decimal | None = None
    offline: bool = False
    simulated: bool = False
    runner: Runner | None = None


class RunEnded(Event, tag="run.ended", frozen=True, kw_only=True):
    """A run ended in an orderly way. With an error, `code` is that error's stable word."""

    reason: EndReason
    detail: str | None = None
    code: Name | None = None


class JobStarted(Event, tag="job.started", frozen=True, kw_only=True):
    """Several runs of one build were planned. Each has its own stream once it starts."""

    subject: str
    run_ids: tuple[Name, ...]
    max_usd: Decimal | None = None


class HeartbeatSent(Event, tag="heartbeat.sent", frozen=True, kw_only=True):
    """The runner is alive, and will write again within `within_s` seconds."""

    within_s: Count


class ResourceAcquired(Event, tag="resource.acquired", frozen=True, kw_only=True):
    """A receipt for a folder or a process that would outlive a killed run.

    A process is known by `pid` and `started_ms` together, since ids are used again.
    """

    resource_id: Name
    kind: Literal["folder", "process"]
    machine: Name
    path: Name | None = None
    pid: Count | None = None
    started_ms: Count | None = None


class ResourceReleased(Event, tag="resource.released", frozen=True, kw_only=True):
    """What a receipt named is gone."""

    resource_id: Name


class NoteAdded(Event, tag="note.added", frozen=True, kw_only=True):
    """An observation in words. One with a `severity` reports a fault.

    The source `page` is a fault of the page itself, such as a hang; `driver` is runtally's own.
    """

    text: str
    source: NoteSource = "person"
    severity: Severity | None = None
