"""A playtest as steps: each action with what it did and what it set off."""

from collections.abc import Iterable
from typing import get_args

from msgspec import Struct

from runtally.journal import Entry, events

DRIVER_FAULTS = get_args(events.DriverFault)


class Step(Struct):
    """Step 0 is the first load. `aftermath` is all that followed, up to the next action."""

    number: int
    started: events.ActionStarted | None = None
    ended: events.ActionEnded | None = None
    screen: events.ScreenObserved | None = None
    aftermath: list[events.NoteAdded | events.NavigationRefused | events.DialogAnswered] = []

    @property
    def again(self) -> events.Action | None:
        """The action to play in another run, or None if the driver could not carry it out."""
        if self.started is None or (self.ended and self.ended.fault in DRIVER_FAULTS):
            return None
        return (self.ended and self.ended.again) or self.started.action

    @property
    def words(self) -> str:
        if self.started is None:
            return "the first load"
        return action_words(self.started.action, self.ended.label if self.ended else None)


def steps(entries: Iterable[Entry]) -> list[Step]:
    found = [Step(0)]
    for entry in entries:
        match entry:
            case events.ActionStarted():
                found.append(Step(entry.step, entry))
            case events.ActionEnded() if entry.step == found[-1].number:
                found[-1].ended = entry
            case events.ScreenObserved() if entry.step == found[-1].number:
                found[-1].screen = entry
            case events.NoteAdded() | events.NavigationRefused() | events.DialogAnswered():
                found[-1].aftermath.append(entry)
    return found


def script(played: Iterable[Step]) -> list[events.Action]:
    return [action for step in played if (action := step.again)]


def action_words(action: events.Action, label: str | None = None) -> str:
    match action:
        case events.Click(target=target, ref=ref, x=x, y=y):
            if name := label or target:
                return f'click "{name}"'
            return f"click {ref}" if ref else f"click at {x}, {y}"
        case events.Key(key=key, ms=ms):
            return f"hold {key} for {ms} ms" if ms else f"press {key}"
        case events.Type(target=target, ref=ref, text=text):
            field = label or target or ref
            return f'type "{text}" into "{field}"' if field else f'type "{text}"'
        case events.Navigate(url=url):
            return f"go to {url}"
        case events.Wait(ms=ms):
            return f"wait {ms} ms"
