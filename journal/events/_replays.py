"""Events of playing a run's actions again, to confirm its findings and to shorten their steps."""

from typing import Literal

from runtally.journal.events._actions import Action
from runtally.journal.events._base import Count, Event, Name, Part


class ReplayStarted(Event, tag="replay.started", frozen=True, kw_only=True):
    """These actions are about to be played on a fresh load of the game, with the run's setup.

    A number stands for the action of that step of the run.
    """

    actions: tuple[Count | Action, ...]


class Recurrence(Part, frozen=True, kw_only=True):
    """A finding of the run came back, after the first `steps` actions of a replay."""

    finding_id: Name
    steps: Count


class ReplayEnded(Event, tag="replay.ended", frozen=True, kw_only=True):
    """What the last `replay.started` showed.

    With `blocked`, the game did not let an action be played. With `time_limit` and `error`,
    runtally stopped, so a finding that is missing from `recurred` may still be there.
    """

    outcome: Literal["played", "blocked", "time_limit", "error"]
    recurred: tuple[Recurrence, ...] = ()
    detail: str | None = None
