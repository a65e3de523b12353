"""After play: replaying each finding's steps, to see that it recurs and to make them fewer."""

import asyncio
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from runtally.drivers.play._loop import PlayLog, open_game
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.journal import DamagedJournal, RuntallyError, WriteFailed
from runtally.journal.events import (
    ReplayEnded,
    ReplayStarted,
    Wait,
)
from runtally.projections.play import (
    SEVERITIES,
    Actions,
    Finding,
    Step,
    can_shrink,
    findings,
    obstacle,
    recurrences,
    shortcuts,
    smaller,
    steps,
    why_unplayable,
)

# A fault may come a moment after its cause, as when a request fails.
LINGER = Wait(ms=1000)
# The codes with which a run ends because of the game. After any other, a replay would fail too.
GAME_ENDINGS = ("crash", "hang")


class Confirmer:
    """What it learns goes to the journal, and it reads the findings back from there."""

    def __init__(self, plan: Plan, spec: RunSpec, log: PlayLog) -> None:
        self._plan, self._spec, self._log = plan, spec, log
        self._played = steps(log.written)
        self._numbers = {step.again: step.number for step in reversed(self._played)}
        self._found = self._read_findings()
        self._tried: set[Actions] = set()

    async def confirm(self, seconds: float) -> None:
        """All are confirmed before any is shrunk, and the worst come first."""
        deadline = monotonic() + seconds
        for severity in SEVERITIES:
            names = [name for name, found in self._found.items() if found.severity == severity]
            for name in names:
                for short in shortcuts(self._found[name], self._played):
                    if not (found := self._found[name]).confirmed and can_shrink(found):
                        await self._try(found, short, deadline)
            # The longest way passes all the others.
            for name in sorted(names, key=lambda name: -self._found[name].step):
                if (found := self._found[name]).confirmed is None:
                    await self._try(found, (*found.actions, LINGER), deadline)
        names = [name for name, f in self._found.items() if f.confirmed and can_shrink(f)]
        for done, name in enumerate(names):
            # Each may use half of the time that is left, so that no one finding takes it all.
            share = 1 if done == len(names) - 1 else 0.5
            await self._shrink(name, monotonic() + (deadline - monotonic()) * share)

    async def _shrink(self, name: str, deadline: float) -> None:
        actions = None
        while actions != self._found[name].actions:
            actions = self._found[name].actions
            for candidate in smaller(actions):
                await self._try(self._found[name], candidate, deadline)
                if monotonic() >= deadline or self._found[name].actions != actions:
                    break

    async def _try(self, finding: Finding, actions: Actions, deadline: float) -> None:
        if monotonic() >= deadline or actions in self._tried or why_unplayable(finding, actions):
            return
        self._tried.add(actions)
        numbered = tuple(self._numbers.get(action, action) for action in actions)
        await self._log.append(ReplayStarted(actions=numbered))
        ended, replayed = await self._replay(actions, deadline)
        stranded = {s.number: why for s in replayed if (why := obstacle(s, self._played))}
        if stranded and ended.outcome == "played":
            ended = ReplayEnded(outcome="blocked", detail=stranded[min(stranded)])
        as_written = replayed[: min(stranded, default=None)]
        recurred = recurrences(self._found.values(), as_written)
        await self._log.append(replace(ended, recurred=recurred))
        self._found = self._read_findings()
        # Leaving out a step strands those that needed it. If the fault came anyway, they can go
        # too, but they took game time, so the rest must show it by themselves.
        if stranded and recurrences([finding], replayed) and not recurrences([finding], as_written):
            rest = tuple(action for n, action in enumerate(actions, 1) if n not in stranded)
            await self._try(finding, rest, deadline)

    async def _replay(self, actions: Actions, deadline: float) -> tuple[ReplayEnded, list[Step]]:
        log = self._log.for_replay(self._plan.rates)
        ended = ReplayEnded(outcome="time_limit")
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(deadline - monotonic()):
                    await self._play(actions, log)
                    ended = ReplayEnded(outcome="played")
        except (WriteFailed, DamagedJournal):
            raise
        except RuntallyError as error:
            by_the_game = error.code in GAME_ENDINGS
            ended = ReplayEnded(outcome="blocked" if by_the_game else "error", detail=str(error))
        return ended, steps(log.written)

    async def _play(self, actions: Actions, log: PlayLog) -> None:
        async with open_game(self._plan, self._spec, log) as journalled:
            await journalled.game.observe()
            for number, action in enumerate(actions, 1):
                await journalled.act(number, action)
            await journalled.game.observe()

    def _read_findings(self) -> dict[str, Finding]:
        return {found.id: found for found in findings(self._log.run_id, self._log.written)[0]}
