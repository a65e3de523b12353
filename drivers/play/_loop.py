"""The play loop: observe, decide, act, until there is a reason to stop."""

from collections.abc import Iterable, Mapping
from time import monotonic

from msgspec.structs import replace

from runtally.drivers.controllers import Controller, Decision, Stop, Turn
from runtally.drivers.play._log import RunLog
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.drivers.system import new_dispatch_id
from runtally.drivers.web import open_game
from runtally.journal import Journal
from runtally.journal.events import (
    Action,
    ActionEnded,
    ActionStarted,
    DialogAnswered,
    DispatchEnded,
    DispatchStarted,
    Event,
    NavigationRefused,
    NoteAdded,
    Type,
)

HINT_EVERY = 4
STUCK_AT = 12


async def play_steps(
    plan: Plan, spec: RunSpec, controller: Controller, journal: Journal, log: RunLog
) -> Stop:
    placeholders = _Placeholders(plan.variables)
    deadline = monotonic() + plan.max_minutes * 60
    last: ActionEnded | None = None
    done = unchanged = told = 0
    async with open_game(
        plan.target,
        journal,
        lambda event: log.append(placeholders.restore(event)),
        browser=plan.browser,
        offline=plan.offline,
        record_video=plan.record_video,
        hold_clock=plan.hold_clock,
    ) as game:
        while True:
            screen = await game.observe(done)
            if spec.steps is not None and done >= spec.steps:
                return Stop("action_limit")
            if unchanged >= STUCK_AT and spec.script is None:
                return Stop("stuck", f"{unchanged} actions in a row changed nothing")
            if monotonic() >= deadline:
                return Stop("time_limit")
            news, told = _news(log.events[told:], unchanged), len(log.events)
            turn = Turn(screen, last, news)
            decision = await (
                controller.decide(turn)
                if spec.endpoint
                else _code_side(spec, controller, turn, log)
            )
            for note in decision.notes:
                await log.append(note)
            if isinstance(decision.move, Stop):
                return decision.move
            done += 1
            last = await game.act(done, placeholders.fill(decision.move), decision.why)
            unchanged = 0 if last.changed else unchanged + 1


async def _code_side(spec: RunSpec, controller: Controller, turn: Turn, log: RunLog) -> Decision:
    decision = await controller.decide(turn)
    if not isinstance(decision.move, Stop):
        key = new_dispatch_id()
        await log.append(
            DispatchStarted(dispatch_id=key, engine=spec.controller, stage="play", code_side=True)
        )
        await log.append(DispatchEnded(dispatch_id=key, outcome="completed"))
    return decision


def _news(events: Iterable[Event], unchanged: int) -> tuple[str, ...]:
    news = []
    if unchanged and unchanged % HINT_EVERY == 0:
        news.append(f"Your last {unchanged} actions changed nothing. Try something different.")
    for event in events:
        match event:
            case NavigationRefused(host=host):
                news.append(f"Leaving the game for {host} was refused. Play on.")
            case DialogAnswered():
                news.append(f"The game showed a dialog: <screen>{event.text[:200]}</screen>")
            case NoteAdded(source="console" | "exception" | "page"):
                news.append(f"The game had an error: <screen>{event.text[:200]}</screen>")
    return tuple(dict.fromkeys(news))


class _Placeholders:
    """`${NAME}` types a declared variable. The game gets the value and the journal the name."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._written: str | None = None

    def fill(self, action: Action) -> Action:
        self._written = None
        if not isinstance(action, Type):
            return action
        text = action.text
        for name, value in self._variables.items():
            text = text.replace(f"${{{name}}}", value)
        self._written = None if text == action.text else action.text
        return replace(action, text=text)

    def restore(self, event: Event) -> Event:
        if self._written:
            match event:
                case ActionStarted(action=Type() as action):
                    return replace(event, action=replace(action, text=self._written))
                case ActionEnded(again=Type() as action):
                    return replace(event, again=replace(action, text=self._written))
        return event
