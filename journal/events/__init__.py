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
from runtally.journal.events._runs import (
    HeartbeatSent,
    NoteAdded,
    ResourceAcquired,
    ResourceReleased,
    RunEnded,
    RunStarted,
)
from runtally.journal.events._stream import StreamOpened, StreamRecovered, UnknownEvent

__all__ = [
    "Action",
    "ActionEnded",
    "ActionStarted",
    "Click",
    "DialogAnswered",
    "DispatchCorrected",
    "DispatchEnded",
    "DispatchMetered",
    "DispatchStarted",
    "Event",
    "HeartbeatSent",
    "Key",
    "Navigate",
    "NavigationRefused",
    "NoteAdded",
    "Prices",
    "Rate",
    "RateRecorded",
    "ResourceAcquired",
    "ResourceReleased",
    "RunEnded",
    "RunStarted",
    "ScreenObserved",
    "StreamOpened",
    "StreamRecovered",
    "Type",
    "UnknownEvent",
    "Usage",
    "VideoRecorded",
    "Wait",
]
