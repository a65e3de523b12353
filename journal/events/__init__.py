"""The events of format 1, and the values inside them."""

from runtally.journal.events._base import Event
from runtally.journal.events._dispatches import (
    DispatchCorrected,
    DispatchEnded,
    DispatchMetered,
    DispatchStarted,
    Prices,
    Rate,
    RateRecorded,
    Usage,
)
from runtally.journal.events._play import (
    Action,
    ActionEnded,
    ActionStarted,
    Click,
    DialogAnswered,
    Key,
    Navigate,
    NavigationRefused,
    ScreenObserved,
    Type,
    VideoRecorded,
    Wait,
)
from runtally.journal.events._reports import Claim, NoteMoved, ReportSkipped, ReportWritten
from runtally.journal.events._runs import (
    HeartbeatSent,
    JobStarted,
    NoteAdded,
    ResourceAcquired,
    ResourceReleased,
    RunEnded,
    Runner,
    RunStarted,
)
from runtally.journal.events._spending import (
    BudgetReached,
    Condition,
    Observation,
    RequirementsChecked,
    Rule,
)
from runtally.journal.events._stream import (
    LossRecorded,
    StreamOpened,
    StreamRecovered,
    UnknownEvent,
)

__all__ = [
    "Action",
    "ActionEnded",
    "ActionStarted",
    "BudgetReached",
    "Claim",
    "Click",
    "Condition",
    "DialogAnswered",
    "DispatchCorrected",
    "DispatchEnded",
    "DispatchMetered",
    "DispatchStarted",
    "Event",
    "HeartbeatSent",
    "JobStarted",
    "Key",
    "LossRecorded",
    "Navigate",
    "NavigationRefused",
    "NoteAdded",
    "NoteMoved",
    "Observation",
    "Prices",
    "Rate",
    "RateRecorded",
    "ReportSkipped",
    "ReportWritten",
    "RequirementsChecked",
    "ResourceAcquired",
    "ResourceReleased",
    "Rule",
    "RunEnded",
    "RunStarted",
    "Runner",
    "ScreenObserved",
    "StreamOpened",
    "StreamRecovered",
    "Type",
    "UnknownEvent",
    "Usage",
    "VideoRecorded",
    "Wait",
]

from runtally.journal.events._audit import *  # noqa: F403
from runtally.journal.events._hosted import *  # noqa: F403
from runtally.journal.events._stream import *  # noqa: F403
from runtally.journal.events._imports import *  # noqa: F403
