"""Events of a playtest: what was on the screen, what was done, and what was reported."""

from typing import Annotated, Literal

from msgspec import Meta

from runtally.journal.events._actions import Action
from runtally.journal.events._base import Count, Event, Evidence, Name, Part
from runtally.journal.events._runs import Severity

# Why an action did not work: the game's faults, which are evidence, and the driver's.
GameFault = Literal["disabled", "hidden", "not_editable", "covered", "hang", "crash", "unmet"]
DriverFault = Literal["stale_ref", "not_found", "ambiguous", "invalid", "browser_closed"]
Score = Annotated[int, Meta(ge=1, le=5)]


class ScreenObserved(Event, tag="screen.observed", frozen=True, kw_only=True):
    """What the game showed after `step` actions.

    `functions` counts the game's functions that are known so far, and `functions_run` those of them
    that have run. Both are missing where they could not be measured.
    """

    step: Count
    url: str
    title: str
    text: str
    frame: Evidence | None = None
    functions: Count | None = None
    functions_run: Count | None = None


class ActionStarted(Event, tag="action.started", frozen=True, kw_only=True):
    """An action is about to be taken. Steps count from 1."""

    step: Count
    action: Action
    why: str | None = None


class ActionEnded(Event, tag="action.ended", frozen=True, kw_only=True):
    """What an action did.

    `again` is the action in a form that works in another run, where a ref would not. `label` names
    the control that it reached, `role` is that control's role, and `x` and `y` are where.
    `new_code_blocks` counts the blocks of the game's code that ran for the first time, and
    `code_run_chars` the characters of it that ran at all. `excused` says that the control was
    unusable as in a sound game: it was on its way out, or behind something that a player can see.
    """

    step: Count
    changed: bool
    again: Action | None = None
    label: str | None = None
    role: str | None = None
    x: Count | None = None
    y: Count | None = None
    fault: GameFault | DriverFault | None = None
    detail: str | None = None
    elapsed_ms: Count | None = None
    new_code_blocks: Count | None = None
    code_run_chars: Count | None = None
    excused: bool = False


class NavigationRefused(Event, tag="navigation.refused", frozen=True, kw_only=True):
    """An attempt to leave the build was stopped. `count` is over 1 where repeats were summed."""

    host: str
    via: Literal["navigate", "page", "window", "redirect"]
    url: str | None = None
    count: Count = 1


class DialogAnswered(Event, tag="dialog.answered", frozen=True, kw_only=True):
    """The page opened an alert, a confirm or a prompt, and the driver answered it."""

    kind: Name
    text: str
    accepted: bool


class MessageSent(Event, tag="message.sent", frozen=True, kw_only=True):
    """The player is about to pass this message to the others in its shared world."""

    text: str


class MessageReceived(Event, tag="message.received", frozen=True, kw_only=True):
    """The player was given a message from another player."""

    text: str
    sender: str


class VideoRecorded(Event, tag="video.recorded", frozen=True, kw_only=True):
    """A recording of the whole run."""

    video: Evidence


class Claim(Part, frozen=True, kw_only=True):
    """A fault as a model reported it. `evidence` holds the `seq` of events in the same stream."""

    title: str
    severity: Severity
    evidence: tuple[int, ...] = ()


class ReportWritten(Event, tag="report.written", frozen=True, kw_only=True):
    """How the persona felt, in the model's words. Scores run from 1 to 5."""

    words: str
    fun: Score
    clarity: Score
    frustration: Score
    would_continue: bool
    findings: tuple[Claim, ...] = ()


class ReportSkipped(Event, tag="report.skipped", frozen=True, kw_only=True):
    """The model could not write its report, so the report comes from the journal alone."""

    reason: str


class NoteMoved(Event, tag="note.moved", frozen=True, kw_only=True):
    """An item on a game's tape, its list of notes, was closed or promoted to the punch list."""

    item_id: Name
    to: Literal["done", "dropped", "promoted"]
