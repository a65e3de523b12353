"""A playtest as steps: each action with what it did and what it set off."""

from collections.abc import Iterable
from typing import get_args

from msgspec import Struct

from runtally.journal import Entry, events
from runtally.projections.fold import omission

DRIVER_FAULTS = get_args(events.DriverFault)
# A page loads itself again, and a program, which has no address, starts again.
RESTART = events.Navigate(url="")
_TIMES = {1: "", 2: "double-", 3: "triple-"}
_STORY = ("action.", "screen.", "note.", "line.said", "replay.", "report.", "run.")
_SHOWN = 4  # of a burst's inputs


class Step(Struct):
    """Step 0 is the first load. `aftermath` is all that followed, up to the next action.

    `lost` says that a line which may have been the step's could not be read.
    """

    number: int
    started: events.ActionStarted | None = None
    ended: events.ActionEnded | None = None
    screen: events.ScreenObserved | None = None
    aftermath: list[events.NoteAdded | events.NavigationRefused | events.DialogAnswered] = []
    lost: bool = False

    @property
    def known(self) -> list[events.Event]:
        every = (self.started, self.ended, self.screen, *self.aftermath)
        return [event for event in every if event]

    @property
    def seq(self) -> int:
        """The event at which it starts: for a lost start, the one before all that is left."""
        if self.started:
            return self.started.seq
        return min((event.seq - 1 for event in self.known), default=0) if self.number else 0

    @property
    def action(self) -> events.Action | None:
        """What was asked for. Where the start is lost, the end may still tell."""
        if self.started:
            return self.started.action
        return self.ended.again if self.ended and self.ended.fault not in DRIVER_FAULTS else None

    @property
    def again(self) -> events.Action | None:
        """The action to play in another run, or None if the driver could not carry it out."""
        if self.ended and self.ended.fault in DRIVER_FAULTS:  # The time spent looking still passed.
            return self.ended.again if isinstance(self.ended.again, events.Wait) else None
        return (self.ended and self.ended.again) or self.action

    @property
    def is_input(self) -> bool:
        """Whether the player pressed anything. In other steps, the game moves by itself."""
        idle = events.Wait | events.Expect | events.Navigate
        return bool(self.action and not isinstance(self.action, idle))

    @property
    def changed(self) -> bool:
        return bool(self.ended and self.ended.changed)

    @property
    def words(self) -> str:
        if self.action is None:
            return "an unknown action" if self.number else "the first load"
        # What was done says more than what was asked for, which may be only a ref.
        done = self.again if self.again and type(self.again) is type(self.action) else self.action
        return action_words(done, self.ended.label if self.ended else None)


def is_loss(entry: object) -> bool:
    """Whether this stands where a line of the run's story cannot be read."""
    if isinstance(entry, events.UnknownEvent):
        return entry.type.startswith(_STORY)
    omitted = omission(entry)
    return bool(omitted and omitted[0] != "unknown" and omitted[1] > 0)


def steps(entries: Iterable[Entry]) -> list[Step]:
    found, before_loss = [Step(0)], 0

    def reach(number: int) -> bool:
        """Whether that is the step now, as it is when its start was on the last lost line."""
        last = found[-1]
        if last.lost and number > last.number:
            found.append(Step(number, aftermath=last.aftermath[before_loss:], lost=True))
            del last.aftermath[before_loss:]
        return number == found[-1].number

    for entry in entries:
        match entry:
            case events.ActionStarted():
                reach(entry.step - 1)
                found.append(Step(entry.step, entry))
            case events.ActionEnded() if reach(entry.step):
                found[-1].ended, before_loss = entry, len(found[-1].aftermath)
            case events.ScreenObserved() if reach(entry.step):
                found[-1].screen, before_loss = entry, len(found[-1].aftermath)
            case events.NoteAdded() | events.NavigationRefused() | events.DialogAnswered():
                found[-1].aftermath.append(entry)
            case _ if is_loss(entry):
                found[-1].lost, before_loss = True, len(found[-1].aftermath)
    return found


def script(played: Iterable[Step]) -> list[events.Action]:
    return [action for step in played if (action := step.again)]


def action_words(action: events.Action, label: str | None = None) -> str:
    match action:
        case events.Click(button=button, count=count, touch=touch):
            verb = "tap" if touch else "click" if button == "left" else f"{button}-click"
            return f"{_TIMES[count]}{verb} {_place(action, label)}"
        case events.Drag(to=to, to_x=x, to_y=y):
            start = _place(action, label).removeprefix("at ")
            return f'drag {start} to "{to}"' if to else f"drag {start} to {x}, {y}"
        case events.Swipe(direction=direction):
            return f"swipe {direction} {_place(action, label)}".strip()
        case events.Wheel(dx=dx, dy=dy):
            return f"turn the wheel by {dx}, {dy} {_place(action, label)}".strip()
        case events.Expect(text=text, absent=absent):
            return f'expect no "{text}"' if absent else f'expect "{text}"'
        case events.Burst(inputs=inputs):
            if len(words := inputs.split()) == 1:
                return action_words(action.parts()[0])
            more = f" and {len(words) - _SHOWN} more" if len(words) > _SHOWN else ""
            return f"play {' '.join(words[:_SHOWN])}{more}"
        case events.Key(key=key, ms=ms):
            return f"hold {key} for {ms} ms" if ms else f"press {key}"
        case events.Type(target=target, ref=ref, text=text):
            if name := label or target:
                return f'type "{text}" into "{name}"'
            return f'type "{text}" into field {ref}' if ref else f'type "{text}"'
        case events.Navigate(url=url):
            return f"go to {url}" if url else "restart the game"
        case events.Wait(ms=ms):
            return f"wait {ms} ms"


def _place(
    action: events.Click | events.Drag | events.Swipe | events.Wheel, label: str | None
) -> str:
    if name := label or action.target:
        return f'"{name}"'
    return action.ref or ("" if action.x is None else f"at {action.x}, {action.y}")
