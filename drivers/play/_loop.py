"""The play loop: observe, decide, act, until there is a reason to stop."""

import asyncio
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from time import monotonic
from typing import cast

from msgspec.structs import replace

from runtally.drivers.controllers import Controller, Stop, Turn, untrusted
from runtally.drivers.games import Game, GameContext, Screen
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.drivers.play._world import Member
from runtally.drivers.system import new_dispatch_id
from runtally.journal import MARK, Append, Journal, events
from runtally.journal.events import Action, ActionEnded, DispatchEnded, DispatchStarted, Event, Type
from runtally.projections.costs import Rates
from runtally.projections.play import Budget, JobBudget

OnEvent = Callable[[str, Event], object]

HEARTBEAT_EVERY_S = 10
# Long enough that a busy machine does not make a live run look dead.
HEARTBEAT_WITHIN_S = 30
HINT_EVERY = 4
STUCK_AT = 12
_LINES_A_TURN = 2  # More would not fit in what a model is told of a turn.


@dataclass(repr=False)
class PlayLog:
    """A live run's stream. Each event is made durable, and then shown to whoever follows it."""

    run_id: str
    journal: Journal
    write: Append
    budget: Budget
    on_event: OnEvent | None
    keeps_pictures: bool = True  # frames and video
    written: list[Event] = field(default_factory=list)
    _written_at: float = field(default_factory=monotonic)

    async def append(self, event: Event) -> Event:
        stored = await self.write(event)
        self._written_at = monotonic()
        self.written.append(stored)
        self.budget.step(stored)
        try:
            if self.on_event:
                self.on_event(self.run_id, stored)
        except Exception as error:
            self._warn(f"on_event raised {type(error).__name__}: {error}")
        return stored

    async def beat(self) -> None:
        """Until cancelled, write whenever nothing else has been written for a while."""
        while True:
            await asyncio.sleep(self._written_at + HEARTBEAT_EVERY_S - monotonic())
            if monotonic() - self._written_at >= HEARTBEAT_EVERY_S:
                await self.append(events.HeartbeatSent(within_s=HEARTBEAT_WITHIN_S))

    def for_replay(self, rates: Rates) -> "PlayLog":
        """A replay's steps are not the run's, so only its receipts go to the journal."""

        async def write(event: Event) -> Event:
            if isinstance(event, events.ResourceAcquired | events.ResourceReleased):
                return await self.append(event)
            return replace(self.journal.scrub_event(event), seq=len(replay.written) + 1)

        budget = Budget(None, Decimal(0), JobBudget(), rates)
        replay = PlayLog(self.run_id, self.journal, write, budget, None, keeps_pictures=False)
        return replay

    def _warn(self, text: str) -> None:
        try:
            warnings.warn(self.journal.scrub(text), RuntimeWarning, stacklevel=1)
        except RuntimeWarning:  # Warnings are set to raise, and even so the run must go on.
            self.on_event = None


@asynccontextmanager
async def open_game(
    plan: Plan, spec: RunSpec, log: PlayLog, deadline: float = inf
) -> AsyncIterator["JournalledGame"]:
    context = GameContext(
        log.journal,
        log.append,
        plan.environ,
        offline=plan.options.offline,
        record_video=plan.options.record_video and log.keeps_pictures,
        needs_images=spec.kind.calls_model and log.keeps_pictures,
        setup=spec.setup,
        deadline=deadline,
        burst_share=spec.kind.burst_share,
    )
    variables = {name: plan.environ.get(name, "") for name in spec.briefing.variables}
    async with plan.driver.open(plan.target, context) as game:
        yield JournalledGame(game, log.journal, log.append, variables, log.keeps_pictures)


async def play_steps(
    plan: Plan, spec: RunSpec, controller: Controller, log: PlayLog, member: Member | None = None
) -> Stop:
    """`member` is given in a shared world."""
    if member and not member.part:
        return Stop("finished", "it had not arrived by then")
    deadline = monotonic() + plan.max_minutes * 60
    last: ActionEnded | None = None
    done = unchanged = events_seen = 0

    async def look_again() -> Screen:
        noted = isinstance(log.written[-1], events.NoteAdded)
        return await game.observe(done, only_if_new=not noted)

    async with (
        open_game(plan, spec, log, deadline) as game,
        member.playing(log.append, log.journal.scrub, look_again) if member else nullcontext(),
    ):
        while True:
            screen = await game.observe(done)
            if member:
                member.moved()
            if spec.briefing.steps is not None and done >= spec.briefing.steps:
                return Stop("action_limit")
            if unchanged >= STUCK_AT and spec.kind.stops_when_stuck:
                return Stop("stuck", f"{unchanged} actions in a row changed nothing")
            if monotonic() >= deadline:
                return Stop("time_limit")
            news, events_seen = _news(log.written[events_seen:], unchanged), len(log.written)
            left_s = deadline - monotonic()
            progress = max(done / (spec.briefing.steps or inf), 1 - left_s / 60 / plan.max_minutes)
            heard = await member.listen(_LINES_A_TURN) if member else ()
            decision = await controller.decide(Turn(screen, last, news, progress, left_s, heard))
            if not (spec.kind.calls_model or isinstance(decision.move, Stop)):
                await _journal_free_dispatch(spec.kind.name, log)
            for note in decision.notes:
                await log.append(note)
            if member and decision.say:
                await member.say(decision.say)
            if isinstance(decision.move, Stop):
                return decision.move
            done += 1
            last = await game.act(done, decision.move, decision.why)
            if last.changed or not (member and isinstance(decision.move, events.Wait)):
                unchanged = 0 if last.changed else unchanged + 1


@dataclass(repr=False)
class JournalledGame:
    """A game of any kind, whose steps go to the journal with no secret in them."""

    game: Game
    journal: Journal
    append: Append
    variables: Mapping[str, str]
    keeps_frames: bool = True
    _shown: tuple[str, bytes | None] | None = None

    async def observe(self, step: int, *, only_if_new: bool = False) -> Screen:
        screen = await self.game.observe()
        if only_if_new and self._shown == (screen.text, screen.frame):
            return screen
        self._shown, frame = (screen.text, screen.frame), None
        if screen.frame and self.keeps_frames:
            frame = await asyncio.to_thread(self.journal.keep_evidence, screen.frame, "png")
        await self.append(
            events.ScreenObserved(
                step=step,
                url=screen.url,
                title=screen.title,
                text=screen.text,
                frame=frame,
                functions=screen.functions,
                functions_run=screen.functions_run,
            )
        )
        return screen

    async def act(self, step: int, written: Action, why: str | None = None) -> ActionEnded:
        """For `${NAME}`, the game gets the variable's value and the journal gets the name."""
        action = self._filled(written)
        secret = await self.game.is_secret(action)
        shown = written
        if isinstance(action, Type) and secret is not False:
            if secret:
                self.journal.add_secret(action.text, in_names=False)
            if action == written:  # Scrubbing alone would leave a very short password.
                shown = replace(action, text=MARK)
        await self.append(events.ActionStarted(step=step, action=shown, why=why))
        began = monotonic()
        result = await self.game.act(action)
        ended = ActionEnded(
            step=step, elapsed_ms=round((monotonic() - began) * 1000), **vars(result)
        )
        if shown != action and isinstance(shown, Type) and isinstance(ended.again, Type):
            ended = replace(ended, again=replace(ended.again, text=shown.text))
        return cast(ActionEnded, await self.append(ended))

    def _filled(self, action: Action) -> Action:
        if not isinstance(action, Type):
            return action
        text = action.text
        for name, value in self.variables.items():
            text = text.replace(f"${{{name}}}", value)
        return replace(action, text=text)


async def _journal_free_dispatch(engine: str, log: PlayLog) -> None:
    """A decision made by code is a dispatch too, so that its cost is a known zero."""
    key = new_dispatch_id()
    await log.append(DispatchStarted(dispatch_id=key, engine=engine, stage="play", code_side=True))
    await log.append(DispatchEnded(dispatch_id=key, outcome="completed"))


def _news(recent: Iterable[Event], unchanged: int) -> tuple[str, ...]:
    news = []
    if unchanged and unchanged % HINT_EVERY == 0:
        news.append(f"Your last {unchanged} actions changed nothing. Try something different.")
    for event in recent:
        match event:
            case events.NavigationRefused(host=host):
                news.append(f"Leaving the game for {host} was refused. Play on.")
            case events.DialogAnswered():
                news.append(f"The game showed a dialog: {untrusted(event.text[:200])}")
            case events.NoteAdded(source="console" | "exception" | "page"):
                news.append(f"The game had an error: {untrusted(event.text[:200])}")
    return tuple(dict.fromkeys(news))
