"""Players who share one running game: their turns, their lines, and staying to the end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from time import monotonic

from msgspec.structs import replace

from runtally.drivers.controllers import MAX_SAID_CHARS, Controller, Decision, Stop, Turn
from runtally.drivers.games import Screen
from runtally.drivers.play._plan import Plan
from runtally.journal import Append, DamagedJournal, RuntallyError, WriteFailed
from runtally.journal.events import Action, MessageReceived, MessageSent
from runtally.projections.play import (
    WORD,
    Cue,
    Part,
    Say,
    counterparts,
    is_code,
    reworded,
    screen_words,
    word_after,
)

HEARD = "${HEARD}"
# After the last move, for what it sets off on the other players' screens.
_LINGER_S = 1.0
# For a code that the server has yet to send.
_PATIENCE_S, _RETRY_S = 5.0, 0.2
_WORDED_FIELDS = ("text", "target", "to", "url")


class Stage(IntEnum):
    PLAYING = 0
    WATCHING = 1
    LEAVING = 2


class World:
    """`renamed` has, for each code of the run that is being replayed, the one of this replay."""

    def __init__(self, plan: Plan) -> None:
        self.members = [
            Member(self, s.briefing.players[s.briefing.player], s.part) for s in plan.specs
        ]
        self.linger_s = plan.quiet_s + _LINGER_S
        self.lines: list[tuple[Member, str]] = []
        self.renamed: dict[str, str] = {}
        self.moves = 0
        self._stirred = asyncio.Event()

    def stir(self) -> None:
        self._stirred.set()
        self._stirred = asyncio.Event()

    async def until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self._stirred.wait()

    def has_reached(self, stage: Stage) -> bool:
        return all(member.stage >= stage for member in self.members)


@dataclass(eq=False, repr=False)
class Member:
    """A player, as the world knows it. `ends` has the time at which each of its cues was done."""

    world: World
    name: str
    part: Part
    stage: Stage = Stage.PLAYING
    ends: list[float] = field(default_factory=list)
    last_heard: str | None = None
    _lines_read: int = 0

    async def arrive(self) -> None:
        """Wait until it is time to open the game, whatever has become of the others."""
        for opening in self.part[:1]:
            await self.world.until(partial(self._is_due, opening))
            await self._pause(opening)

    @asynccontextmanager
    async def playing(
        self, append: Append, scrub: Callable[[str], str], look: Callable[[], Awaitable[Screen]]
    ) -> AsyncIterator[None]:
        """However its own play ends, it stays: the others may need it, or break its game."""
        self._append, self._scrub, self.look = append, scrub, look
        try:
            yield
        except (WriteFailed, DamagedJournal):
            raise
        except RuntallyError:
            with suppress(RuntallyError):  # The game itself may be what failed.
                await self._stay()
            raise
        await self._stay()

    def moved(self) -> None:
        self.ends.append(monotonic())
        self.world.moves += 1
        self.world.stir()

    def reach(self, stage: Stage) -> None:
        self.stage = max(self.stage, stage)
        self.world.stir()

    async def meet(self, stage: Stage) -> None:
        self.reach(stage)
        await self.world.until(lambda: self.world.has_reached(stage))

    async def say(self, text: str) -> None:
        """The others get the line as the journal has it: with no secret, and no way to name one."""
        line = " ".join(self._scrub(text).replace("${", "$ {").split())[:MAX_SAID_CHARS]
        await self._append(MessageSent(text=line))
        self.world.lines.append((self, line))

    async def listen(self, most: int | None = None) -> tuple[MessageReceived, ...]:
        """Lines beyond `most` are kept for the next time."""
        heard: list[MessageReceived] = []
        while self._lines_read < len(self.world.lines) and len(heard) != most:
            speaker, text = self.world.lines[self._lines_read]
            self._lines_read += 1
            if speaker is not self:
                heard.append(MessageReceived(text=text, sender=speaker.name))
                self.last_heard = text
                await self._append(heard[-1])
        return tuple(heard)

    async def wait_for(self, cue: Cue) -> "Member | None":
        """Gives the player, if any, who stopped before a move that must come first."""
        await self._watch(lambda: self._is_due(cue))
        await self._pause(cue)
        return next(
            (member for member, count in self._awaited(cue) if len(member.ends) < count), None
        )

    def _awaited(self, cue: Cue) -> list[tuple["Member", int]]:
        return [(self.world.members[player], count) for player, count in cue.waits_for.items()]

    def _is_due(self, cue: Cue) -> bool:
        return all(len(s.ends) >= n or s.stage > Stage.PLAYING for s, n in self._awaited(cue))

    async def _pause(self, cue: Cue) -> None:
        ends = [member.ends[n - 1] for member, n in self._awaited(cue) if len(member.ends) >= n]
        if ends:
            await asyncio.sleep(max(ends) + cue.pause_s - monotonic())

    async def _watch(self, over: Callable[[], bool]) -> None:
        """Look at the screen after the others' moves."""
        world, seen = self.world, self.world.moves
        while not over():
            await world.until(lambda: over() or world.moves > seen)  # noqa: B023
            seen = world.moves
            await self.look()

    async def _stay(self) -> None:
        self.reach(Stage.WATCHING)
        await self._watch(lambda: self.world.has_reached(Stage.WATCHING))
        await asyncio.sleep(self.world.linger_s)
        await self.look()
        await self.meet(Stage.LEAVING)  # Or the first to go would be news on the others' screens.


class Follower(Controller):
    """Plays a member's part, each move on its cue."""

    def __init__(self, member: Member) -> None:
        self._member, self._cues = member, iter(member.part[1:])
        self._screens: list[list[str]] = []  # by step

    async def decide(self, turn: Turn) -> Decision:
        member = self._member
        self._screens.append([screen_words(turn.screen.text, turn.screen.url)])
        for cue in self._cues:
            if absent := await member.wait_for(cue):
                return Decision(Stop("quit", f"{absent.name} stopped before its turn"))
            await member.listen()
            if not isinstance(cue.move, Say):
                assert cue.move
                return Decision(self._filled(cue.move))
            await member.say(await self._line(cue.move, cue))
            member.moved()
        return Decision(Stop("finished", "the script played to its end"))

    async def _line(self, say: Say, cue: Cue) -> str:
        deadline = monotonic() + _PATIENCE_S
        while True:
            screen = await self._member.look()
            self._screens[-1].append(now := screen_words(screen.text, screen.url))
            if say.text is not None:
                if self._renew(say.text, cue) or monotonic() >= deadline:
                    return self._worded(say.text)
            elif word := word_after(say.after or "", now):
                return word
            elif monotonic() >= deadline:
                message = f'The screen shows no word after "{say.after}" for the script to say.'
                raise RuntallyError(message, code="nothing_to_say")
            await asyncio.sleep(_RETRY_S)

    def _renew(self, line: str, cue: Cue) -> bool:
        """A server gives new codes. Whether each word that came from a screen is on one now."""
        renamed, shown = self._member.world.renamed, set[str]()
        for step, then in cue.seen.items():
            for now in (self._screens[step][-1], self._screens[-1][-1]):
                for old, new in counterparts(line, then, now).items():
                    renamed.setdefault(old, new)
                shown.update(WORD.findall(now))
        read = set(WORD.findall(" ".join(cue.seen.values()))) & set(WORD.findall(line))
        return all(renamed.get(word, word) in shown for word in read if is_code(word))

    def _filled(self, action: Action) -> Action:
        texts = {name: getattr(action, name, None) for name in _WORDED_FIELDS}
        return replace(action, **{name: self._worded(text) for name, text in texts.items() if text})

    def _worded(self, text: str) -> str:
        text, heard = reworded(text, self._member.world.renamed), self._member.last_heard
        if HEARD in text and heard is None:
            message = f"The script uses {HEARD} before another player has said anything."
            raise RuntallyError(message, code="nothing_heard")
        return text.replace(HEARD, heard or "")
