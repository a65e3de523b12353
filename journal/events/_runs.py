"""Events of any run: its start and end, its notes, and why it could or could not spend."""

from datetime import date
from decimal import Decimal
from typing import Literal

from runtally.journal.events._base import Count, Event, Name, Part

Severity = Literal["blocker", "major", "minor"]
# Who made a note. All but the first two are automatic.
NoteSource = Literal[
    "person",
    "controller",
    "console",
    "exception",
    "network",
    "refusal",
    "page",
    "driver",
    "expect",
    "bad_text",
    "broken_image",
    "frame_rate",
    "heap",
    "dead_end",
]
Device = Literal["desktop", "phone"]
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
SettingState = Literal["unset", "blank", "set", "on", "off", "found", "unrecognised"]


class Runner(Part, frozen=True, kw_only=True):
    """The process that writes a run, so that its own machine can tell at once that it died.

    `started_tick` is its start as an id of the boot and the ticks since then, where the system
    gives those. Unlike `started_ms`, it stays the same when the clock is set.
    """

    machine: Name
    pid: Count
    started_ms: Count
    started_tick: Name | None = None


class Setup(Part, frozen=True, kw_only=True):
    """How a game is opened. The same setup and the same actions give the same game.

    `seed` fixes the game's randomness and its clock. Without one, it runs in real time.
    """

    seed: int | None = None
    device: Device = "desktop"
    width: Count = 1280
    height: Count = 720

    @property
    def viewport(self) -> tuple[int, int]:
        return self.width, self.height


class Budget(Part, frozen=True, kw_only=True):
    """A gateway's cap. `label` is NAME=VALUE, or NAME for a cap on each of its values."""

    max_usd: Decimal
    per: Literal["day", "month"]
    label: str | None = None


class RunStarted(Event, tag="run.started", frozen=True, kw_only=True):
    """A run began. `subject` is the game, the program or the log that it is about.

    `reproduces` is the id of the finding whose steps it plays. `driver` is that of a game
    outside the browser, whose chance a seed does not fix. `shared_with` are the runs that play the
    same running game at the same time.
    """

    kind: Literal["play", "capture", "import"]
    subject: str
    controller: Name | None = None
    persona: str | None = None
    brief: str | None = None
    job_id: Name | None = None
    reproduces: Name | None = None
    seed: int | None = None
    max_actions: Count | None = None
    max_usd: Decimal | None = None
    offline: bool = False
    simulated: bool = False
    runner: Runner | None = None
    setup: Setup | None = None
    budgets: tuple[Budget, ...] = ()
    driver: Name | None = None
    shared_with: tuple[Name, ...] = ()


class RunEnded(Event, tag="run.ended", frozen=True, kw_only=True):
    """A run ended in an orderly way. With an error, `code` is that error's code."""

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
    """The run made a folder or a process that must be cleaned up if the run is killed.

    A process is identified by `pid` and its start together, as a runner is, since ids are reused.
    A `graceful` one is asked to end before it is killed, so that it can tidy up.
    """

    resource_id: Name
    kind: Literal["folder", "process"]
    machine: Name
    path: Name | None = None
    pid: Count | None = None
    started_ms: Count | None = None
    started_tick: Name | None = None
    graceful: bool = False


class ResourceReleased(Event, tag="resource.released", frozen=True, kw_only=True):
    """The folder or process of a `resource.acquired` is gone."""

    resource_id: Name


class StackFrame(Part, frozen=True, kw_only=True):
    """A call on the way to an error. Lines and columns count from 1.

    With a source map, this is the place in the original source. `code` is the text of that line.
    """

    file: str
    line: Count
    column: Count | None = None
    function: str | None = None
    code: str | None = None


class NoteAdded(Event, tag="note.added", frozen=True, kw_only=True):
    """An observation in words. One with a `severity` reports a fault.

    The source `page` is a fault of the page itself, such as a hang; `driver` is runtally's own.
    """

    text: str
    source: NoteSource = "person"
    severity: Severity | None = None
    stack: tuple[StackFrame, ...] = ()


class Observation(Part, frozen=True, kw_only=True):
    """The state of a setting. `word` is its value, kept only if a rule lists that value."""

    name: Name
    state: SettingState
    word: Name | None = None


class Condition(Part, frozen=True, kw_only=True):
    """It holds when the setting's word, or else its state, is one of `accepts`."""

    name: Name
    accepts: tuple[Name, ...]


class Rule(Part, frozen=True, kw_only=True):
    """A requirement. It is met when all the conditions of any one of `ways` hold."""

    name: Name
    ways: tuple[tuple[Condition, ...], ...]
    why: str
    any_of: tuple[Name, ...] = ()
    blocking: bool = True
    at: Literal["start", "order"] = "order"


class RequirementsChecked(Event, tag="requirements.checked", frozen=True, kw_only=True):
    """The rules and what was seen. With both here, no later release can change the verdict."""

    rules: tuple[Rule, ...]
    observations: tuple[Observation, ...]


class BudgetReached(Event, tag="budget.reached", frozen=True, kw_only=True):
    """A call was not made because of the budget. These are the figures that decided it.

    `spent_usd` counts calls of unknown cost at their projected cost. `report_usd` is the projected
    cost of the reports still to be written, and `waiting_usd` is the share of a job's cap that is
    kept for runs that have not started. A gateway's cap is for a day or a month, and for the calls
    that have `label`, written NAME=VALUE.
    """

    scope: Literal["run", "job", "day", "month"]
    stage: str
    cap_usd: Decimal
    spent_usd: Decimal
    next_usd: Decimal
    dearest_usd: Decimal
    report_usd: Decimal
    waiting_usd: Decimal
    label: str | None = None


class BudgetWarned(Event, tag="budget.warned", frozen=True, kw_only=True):
    """A gateway's budget reached its warning level, or refused a call before it did.

    It is written once for each label and period. The period starts on `first_day`.
    """

    per: Literal["day", "month"]
    first_day: date
    label: str | None = None
    cap_usd: Decimal
    warn_usd: Decimal
    spent_usd: Decimal
