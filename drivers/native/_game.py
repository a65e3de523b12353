"""A game that is a program: starting it, one step of play, and how it ends.

A program that ends by itself is a game that is over, so the next input starts it again.
"""

import asyncio
import io
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from runtally.drivers.games import (
    KEY_MS,
    MAX_NOTES,
    ActionResult,
    Fault,
    GameContext,
    Quota,
    Screen,
    inputs_until,
    replayable,
    why_unmet,
)
from runtally.drivers.native._keys import chord
from runtally.drivers.native._output import Output
from runtally.drivers.native._program import Program, environment, running
from runtally.journal import RuntallyError, events
from runtally.journal.events import Action, Burst, Expect, Key, Navigate, NoteAdded, Wait
from runtally.projections.play import RESTART, gist

if TYPE_CHECKING:
    from PIL.Image import Image

START_S, SLOW_S, HANG_S = 20.0, 5.0, 10.0
_POLL_S, _DRAW_S = 0.01, 120
_SETTLE_MS, _FIRST_MS, _RETRY_MS = 300, 500, 100
_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGKILL", "SIGSYS")
_ALARMING = re.compile(r"error|fatal|fail|abort|assert|exception", re.IGNORECASE)
_OVER = "The program has ended. Any input starts it again."
_RUNS_ON = "The game handles SIGCONT, so a stop could upset it. It runs on between actions."


class _Exited(Exception):
    """The program ended in the middle of an action."""


@dataclass
class Aim:
    """What an action reached. It is filled in as it is learnt, so it outlasts a `Fault`."""

    again: Action | None = None
    label: str | None = None
    role: str | None = None
    x: int | None = None
    y: int | None = None
    detail: str | None = None

    def cut(self, played: Burst, why: str) -> None:
        self.again, self.detail = played, why


class NativeGame(ABC):
    """A kind of game says how to look at it, give it input, and tell that it answers."""

    program: Program
    logs: ClassVar[bool] = True  # whether its output is a log, and not what the player reads
    never_drew: ClassVar[str]

    def __init__(self, command: Sequence[str], context: GameContext, folder: Path) -> None:
        self.command, self.context, self.folder = command, context, folder
        self.environ = environment(context, folder)
        self.root = Path.cwd()
        self.terminal_size = (200, 50)
        self.is_held = False
        self._running = AsyncExitStack()
        self._ending: RuntallyError | None = None
        self._is_over = False
        self._noted: set[str] = set()
        self._quota = Quota()

    @abstractmethod
    def picture(self) -> "Image": ...

    @abstractmethod
    async def look(self) -> Screen:
        """The screen, without its pictures."""

    @abstractmethod
    def has_drawn(self) -> bool: ...

    @abstractmethod
    def ask(self) -> Callable[[], bool]:
        """Ask whether the game is alive, and give a function that says if it has answered."""

    @abstractmethod
    async def press(self, keys: list[str], ms: int) -> None: ...

    @abstractmethod
    async def give(self, action: Any, aim: Aim) -> None:
        """Typing, or a gesture."""

    async def prepare(self, action: Action, aim: Aim) -> None:
        """Whatever comes before an action and is not its doing, such as hovering."""
        return

    async def state(self, aim: Aim) -> object:
        """An action changed the game if this differs after it."""
        return (await self.look()).fingerprint

    async def shown(self) -> str:
        """The words that an `expect` searches."""
        return (await self.look()).text

    def wants_password(self, action: events.Type) -> bool:
        """A picture does not say. To take all typing for secret would leave none to replay."""
        return False

    def is_drawing(self) -> bool:
        """Drawing in software is slow, and that is not the game's fault."""
        return False

    def tidy(self, printed: str) -> str:
        """What it printed, without its engine's own chatter."""
        return printed

    def on_output(self, text: str) -> None:
        self.output.add(text)

    async def pause(self, ms: float) -> None:
        """Let the game run."""
        until = monotonic() + ms / 1000
        while self.program.status is None and (left_s := until - monotonic()) > 0:
            await asyncio.sleep(min(left_s, _POLL_S * 5))
        if self.program.status is not None:
            raise _Exited

    async def glance(self, ms: float) -> None:
        """Let the game run, before a look at it."""
        await self.pause(ms)

    async def settle(self) -> None:
        """Give the game time to show what an input did."""
        await self.glance(_SETTLE_MS)
        await self.until(self.ask())

    async def until(self, answered: Callable[[], bool], every_s: float = _POLL_S) -> None:
        """Wait for the game. One that keeps us waiting too long has hung."""
        began = asked = monotonic()
        while not answered():
            if self.program.status is not None:
                raise _Exited
            if self.is_drawing() and monotonic() - asked < _DRAW_S:
                began = monotonic()
            if monotonic() - began > HANG_S:
                text = f"The game stopped responding for more than {HANG_S:g} seconds."
                await self.note(NoteAdded(text=text, source="page", severity="blocker"))
                raise RuntallyError(f"{text} {self.output.last_words()}", code="hang")
            await asyncio.sleep(every_s)
        if monotonic() - began > SLOW_S:  # It may have meant to pause.
            text = f"The game took more than {SLOW_S:g} seconds to respond."
            await self.note(NoteAdded(text=text, source="page", severity="minor"))

    async def start(self) -> None:
        """Raises unless the game comes up and stays up."""
        await self.close()
        self.output = Output(self.root, self.context.journal.scrub, self.tidy)
        self.program = await self._running.enter_async_context(
            running(self.command, self.environ, self.context, self.on_output, self.terminal_size)
        )
        self._is_over, why = False, None
        try:
            why = await self.come_up()
        except _Exited:
            why = f"it {_how_it_ended(self.program.status or 0)} at once"
        await self._note_errors()
        if why:
            message = f"The game did not start: {why}. {self.output.last_words()}"
            raise RuntallyError(message, code="did_not_start")

    async def come_up(self) -> str | None:
        """Wait for the first screen, or say why there is none."""
        if not await self.within(START_S, self.has_drawn):
            return f"it {self.never_drew} in {START_S:g} seconds"
        await self.within(START_S, self.ask())  # Loading is no hang.
        await self.glance(_FIRST_MS)
        return None

    async def within(self, seconds: float, happened: Callable[[], bool]) -> bool:
        until = monotonic() + seconds
        while not (done := happened()) and monotonic() < until:
            await NativeGame.pause(self, 20)
        return done

    async def close(self) -> None:
        await self._running.aclose()

    async def hold(self) -> None:
        if self.context.setup.seed is None:
            return
        if self.program.heeds_resuming():
            await self.note(NoteAdded(text=_RUNS_ON, source="driver"))
        else:
            self.program.hold()
            self.is_held = True

    async def note(self, note: NoteAdded) -> None:
        """Each text once, and only so many from each source."""
        if (said := gist(note.source, note.text)) in self._noted:
            return
        self._noted.add(said)
        if note.severity == "blocker":
            await self.context.append(note)
        elif admitted := self._quota.admit(note, f"{note.source} notes", MAX_NOTES):
            await self.context.append(admitted)

    async def observe(self) -> Screen:
        await self._check()
        screen, picture = await self.look(), self.picture()
        text = f"{screen.text}\n({_OVER})" if self._is_over else screen.text
        frame = await asyncio.to_thread(_encoded, picture, "PNG")
        pictured = screen.canvases and self.context.needs_images
        image = await asyncio.to_thread(_encoded, picture, "JPEG") if pictured else None
        scrub = self.context.journal.scrub
        return replace(
            screen,
            title=scrub(screen.title)[:200],
            text=scrub(text),
            frame=frame,
            image=image,
            real_time=True,
        )

    async def is_secret(self, action: Action) -> bool | None:
        await self._check()
        return isinstance(action, events.Type) and self.wants_password(action)

    async def act(self, action: Action) -> ActionResult:
        again = RESTART if isinstance(action, Navigate) else replayable(action)
        aim, changed, fault = Aim(again), False, None
        if self.is_held:
            self.program.resume()
            self.is_held = False
        try:
            changed = await self._play(action, aim)
        except _Exited:
            changed, aim.detail = True, _OVER
        except Fault as error:
            fault = error
        except RuntallyError as error:
            if error.code not in ("hang", "did_not_start"):
                raise
            self._ending = error
        await self.hold()
        await self._read_the_signs()
        if ending := self._ending:
            fault = Fault("hang" if ending.code == "hang" else "crash", str(ending))
        result = ActionResult(changed=changed, **vars(aim))
        return replace(result, fault=fault.kind, detail=str(fault)) if fault else result

    async def _play(self, action: Action, aim: Aim) -> bool:
        if isinstance(action, Expect):
            await self._expect(action)
            return False
        if isinstance(action, Wait) and self._is_over:
            return False
        if restarts := self._is_over or isinstance(action, Navigate):
            await self.start()
        await self.prepare(action, aim)
        before = await self.state(aim)
        deadline = self.context.burst_deadline()
        parts = inputs_until(deadline, action, aim.cut) if isinstance(action, Burst) else [action]
        for part in parts:
            match part:
                case Wait(ms=ms):
                    await self.pause(ms)
                case Key():
                    await self.press(chord(part.key), part.ms or KEY_MS)
                case Navigate():
                    pass
                case _:
                    await self.give(part, aim if part is action else Aim())
        await self.settle()
        return restarts or await self.state(aim) != before

    async def _expect(self, expect: Expect) -> None:
        async def wait(ms: int) -> None:
            with suppress(_Exited):
                await self.glance(ms)

        if text := await why_unmet(expect, self.shown, wait, _RETRY_MS):
            await self.note(NoteAdded(text=text, source="expect", severity="major"))
            raise Fault("unmet", text)

    async def _check(self) -> None:
        await self._read_the_signs()
        if self._ending:
            raise self._ending

    async def _read_the_signs(self) -> None:
        """Note the errors that the program has printed, and judge its exit."""
        if (status := self.program.status) is None or self._is_over or self._ending:
            await self._note_errors()
            return
        self._is_over = True
        how, words = _how_it_ended(status), self.output.last_words()
        interrupted = status in (-signal.SIGINT, 128 + signal.SIGINT)  # by the player's Control+c
        failed = bool(status) and not interrupted
        if await self._note_errors(fatal=failed):
            self._ending = RuntallyError(f"The game {how}. {words}", code="crash")
        elif how.startswith("crashed"):
            await self.note(NoteAdded(text=f"The game {how}.", source="page", severity="blocker"))
            self._ending = RuntallyError(f"The game {how}. {words}", code="crash")
        elif failed:  # Some games say in this way that the player lost.
            last = "".join(self.output.lines()[-1:])[:200]
            if _ALARMING.search(last):
                note = NoteAdded(text=f"The game {how}: {last}", source="page", severity="major")
            else:
                note = NoteAdded(text=f"The game {how}.", source="page", severity="minor")
            await self.note(note)

    async def _note_errors(self, *, fatal: bool = False) -> bool:
        """Whether one of them was `fatal`: the last that was not caught, before a failed exit."""
        self.program.read()
        notes = self.output.errors(logged=self.logs)
        uncaught = [note for note in notes if note.source == "exception"]
        for note in notes:
            last = fatal and note in uncaught[-1:]
            await self.note(msgspec.structs.replace(note, severity="blocker") if last else note)
        return fatal and bool(uncaught)


def _encoded(picture: "Image", form: str) -> bytes:
    picture.save(data := io.BytesIO(), form, compress_level=3, quality=70)
    return data.getvalue()


def _how_it_ended(status: int) -> str:
    """A shell gives the signal that killed its child as 128 and the signal's number."""
    for name in _CRASHES:
        if getattr(signal, name) in (-status, status - 128):
            return f"crashed ({name})"
    return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
