"""A Godot project that is open: by its pictures alone, or with a probe inside it."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from runtally.drivers.desktop import DesktopGame
from runtally.drivers.games import Control, GameContext
from runtally.drivers.godot._engine import Engine
from runtally.drivers.godot._probe import Probe
from runtally.drivers.godot._project import Project, keep_the_seed, override
from runtally.drivers.godot._tree import Tree
from runtally.drivers.native import Aim, running
from runtally.journal import RuntallyError
from runtally.journal.events import NoteAdded, Type

_IMPORT_S, _LOAD_S, _SPLASH_S = 600, 120, 30
_FPS, _FRAMES_AT_ONCE, _POLL_S = 60, 6, 0.002
# In software, Godot 3 takes minutes over the default sky's reflections, even in a 2D game.
_CHEAP_DRAWING = (
    "quality/filters/msaa=0",
    "quality/reflections/high_quality_ggx=false",
    "quality/reflections/texture_array_reflections=false",
    "quality/reflections/irradiance_max_size=32",
)
# Godot then opens its project manager, which is not the game.
_BAD_SETTINGS = re.compile(r"Couldn't load file '.*project\.godot'")
# What the engine says of itself as it starts and runs, and of its own leaks as it ends.
_NOISE = re.compile(
    r"^(Godot Engine v|OpenGL (ES|API) |(Project |Game )?FPS: \d"
    r"|(ERROR|WARNING): .*( at exit|_first != )).*\n( +[Aa]t: .*\n)?",
    re.MULTILINE,
)


class GodotGame(DesktopGame):
    def __init__(
        self, project: Project, engine: Engine, context: GameContext, folder: Path
    ) -> None:
        self.copy, self._project, self._engine = folder / "project", project, engine
        super().__init__(engine.playing(str(self.copy)), context, folder)
        self.root, self._has_run = project.folder, False
        if self.environ["LANG"].split(".")[0] in ("", "C", "POSIX"):  # Godot logs it as an error.
            self.environ |= {"LANG": "en_US.UTF-8", "LC_CTYPE": "C.UTF-8"}

    async def set_up(self) -> None:
        await asyncio.to_thread(self._project.copy, self.copy, self.context.journal.root)
        if await asyncio.to_thread(self._project.needs_import, self.copy):
            await self._import()
            await asyncio.to_thread(self._project.remember_import, self.copy)
        # In a new home, Godot 3 first complains that it cannot make the folder of its log.
        override(self.copy, "logging", "file_logging/enable_file_logging.pc=false")
        override(self.copy, "rendering", *_CHEAP_DRAWING)
        if not self._engine.takes_the_probe:
            self.command = (*self.command, "--print-fps")
            text = "The node tree of Godot {}.{} cannot be read, so play is from pictures alone."
            await self.note(NoteAdded(text=text.format(*self._engine.version), source="driver"))

    def tidy(self, printed: str) -> str:
        return _NOISE.sub("", printed).replace(f"{self.copy}/", "res://")

    def loading(self) -> Callable[[], bool]:
        """Gives a function that says if a scene runs. Godot has a window well before that.

        It prints its frame rate once it has one, unless the project has turned printing off.
        """
        self._has_run, until = False, monotonic() + _SPLASH_S
        return lambda: self._has_run or (monotonic() > until and self.has_drawn())

    def on_output(self, text: str) -> None:
        self._has_run |= "FPS: " in text
        super().on_output(text)

    async def come_up(self) -> str | None:
        def is_unreadable() -> bool:
            return any(map(_BAD_SETTINGS.search, self.output.lines()))

        has_loaded = self.loading()
        if not await self.within(_LOAD_S, lambda: has_loaded() or is_unreadable()):
            return f"it showed no scene in {_LOAD_S} seconds"
        return "its project.godot cannot be read" if is_unreadable() else await super().come_up()

    async def _import(self) -> None:
        """What fails to import fails to load, and is reported then."""
        command, until = self._engine.importing(str(self.copy)), monotonic() + _IMPORT_S
        said: list[str] = []
        async with running(command, self.environ, self.context, said.append) as editor:
            while editor.status is None and not _BAD_SETTINGS.search("".join(said[:100])):
                if monotonic() > until:
                    why = f"Godot did not import the project in {_IMPORT_S} seconds"
                    raise RuntallyError(f"{why}; open it once in the editor.", code="did_not_start")
                await asyncio.sleep(0.05)


class ProbedGame(GodotGame):
    """With a seed, it runs only the frames that it is asked for, each a sixtieth of a second."""

    async def set_up(self) -> None:
        await super().set_up()
        self._probe, self._tree = Probe(self.folder), Tree()
        self._probe.install(self.copy)
        self._is_stepped = self.context.setup.seed is not None
        if self._is_stepped:
            await asyncio.to_thread(keep_the_seed, self.copy)
            self.command = (*self.command, "--fixed-fps", str(_FPS))

    def loading(self) -> Callable[[], bool]:
        return self._probe.ask(2, look=True)

    async def pause(self, ms: float) -> None:
        if not self._is_stepped:
            return await super().pause(ms)
        for left in range(max(round(ms * _FPS / 1000), 1), 0, -_FRAMES_AT_ONCE):
            frames, began = min(left, _FRAMES_AT_ONCE), monotonic()
            await self.until(self._probe.ask(frames), _POLL_S)
            if self.context.record_video:  # The video is taken in real time.
                await asyncio.sleep(began + frames / _FPS - monotonic())
        return None

    async def glance(self, ms: float) -> None:
        await super().glance(ms)
        await self.until(self._probe.ask(2, look=True), _POLL_S)
        windows = self.display.windows()
        corner = windows[0].box[:2] if windows else (0, 0)
        self._tree = Tree(self._probe.nodes, corner, self.display.size)

    def ask(self) -> Callable[[], bool]:
        """Each glance has had its answer from the probe."""
        return lambda: True

    def is_drawing(self) -> bool:
        return self._probe.is_drawing()

    def controls(self) -> tuple[Control, ...]:
        return self._tree.controls if self.program.status is None else ()

    def outline(self) -> list[str]:
        return self._tree.lines if self.program.status is None else []

    def wants_password(self, action: Type) -> bool:
        return self._tree.is_secret(action)

    async def state(self, aim: Aim) -> object:
        """A button that nothing listens to still takes the focus, on a picture that may move."""
        if self._tree.is_unconnected(aim.x, aim.y) and aim.role == "button":
            return [control.name for control in self.controls()]
        return await super().state(aim)
