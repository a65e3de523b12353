"""A playtest as steps: each action with what it did and what it set off."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from msgspec import Struct

from runtally.journal import Entry, events
from runtally.projections.fold import omission

DRIVER_FAULTS = get_args(events.DriverFault)
# A page loads itself again, and a program, which has no address, starts again.
RESTART = events.Navigate(url="")
_TIMES = {1: "", 2: "double-", 3: "triple-"}
_STORY = ("action.", "screen.", "note.", "message.sent", "replay.", "report.", "run.")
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


class LostStart(NamedTuple):
    """Step `number` began on a lost line, and owns whatever came after event `since`."""

    number: int
    since: int


class StepCounter:
    """Follows which step a stream is in. After a lost line, any event of a later step begins it."""

    def __init__(self) -> None:
        self.number, self._lost, self._since, self._seq = 0, False, 0, 0

    def step(self, entry: Entry) -> LostStart | None:
        found = None
        if isinstance(entry, events.ActionStarted | events.ActionEnded | events.ScreenObserved):
            starts = isinstance(entry, events.ActionStarted)
            begun = entry.step - 1 if starts else entry.step
            if self._lost and begun > self.number:
                found, self.number = LostStart(begun, self._since), begun
            if starts:
                self.number, self._lost = entry.step, False
            self._since = entry.seq
        elif is_loss(entry):
            self._lost, self._since = True, self._seq
        self._seq = getattr(entry, "seq", self._seq)
        return found


def steps(entries: Iterable[Entry]) -> list[Step]:
    found, counter = [Step(0)], StepCounter()
    for entry in entries:
        if lost := counter.step(entry):
            aftermath = found[-1].aftermath
            found[-1].aftermath = [event for event in aftermath if event.seq <= lost.since]
            own = [event for event in aftermath if event.seq > lost.since]
            found.append(Step(lost.number, aftermath=own, lost=True))
        match entry:
            case events.ActionStarted():
                found.append(Step(entry.step, entry))
            case events.ActionEnded() if entry.step == counter.number:
                found[-1].ended = entry
            case events.ScreenObserved() if entry.step == counter.number:
                found[-1].screen = entry
            case events.NoteAdded() | events.NavigationRefused() | events.DialogAnswered():
                found[-1].aftermath.append(entry)
            case _ if is_loss(entry):
                found[-1].lost = True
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
