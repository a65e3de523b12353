"""The driver for Godot projects."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from glob import glob
from pathlib import Path

from runtally.drivers.desktop import DesktopDriver
from runtally.drivers.games import GameContext, GameInfo
from runtally.drivers.godot._engine import find_engine
from runtally.drivers.godot._game import GodotGame, ProbedGame
from runtally.drivers.godot._project import SETTINGS, Project, folder_of
from runtally.drivers.native import NativeGame
from runtally.drivers.system import require_found
from runtally.journal import Refused
from runtally.journal.events import RequirementsChecked

_NO_GODOT = {
    None: "Godot must be in RUNTALLY_GODOT or on PATH: for Godot 3, install the package godot3",
    3: "This project needs Godot 3 in RUNTALLY_GODOT or on PATH: install the package godot3",
    4: "This project needs Godot 4 in RUNTALLY_GODOT or on PATH: get it from godotengine.org",
}
_MESA = ("/usr/lib*/dri/swrast_dri.so", "/usr/lib/*/dri/swrast_dri.so")
_NO_MESA = "Godot draws with Mesa's software OpenGL: install the package libgl1-mesa-dri"


class GodotDriver(DesktopDriver):
    name = "godot"
    info = GameInfo("Godot game", rules=DesktopDriver.info.rules, resizable=True)

    def claims(self, target: str) -> bool:
        """A folder that holds its web export too is played as that."""
        folder = folder_of(target)
        is_exported = os.path.isfile(folder / "index.html") and not target.endswith(SETTINGS)
        return bool(target) and os.path.isfile(folder / SETTINGS) and not is_exported

    def resolve(self, target: str) -> tuple[str, Project]:
        project = Project.at(target)
        return project.folder.name, project

    def run_requirements(
        self, resolved: Project | None, environ: Mapping[str, str], *, offline: bool, video: bool
    ) -> list[RequirementsChecked]:
        major = resolved.major if resolved else None
        return [
            require_found("godot", bool(find_engine(environ, major)), _NO_GODOT[major], at="start"),
            # It does not block a run, since a system may keep Mesa somewhere else.
            require_found("OpenGL", any(map(glob, _MESA)), _NO_MESA, at="start", blocking=False),
            *super().run_requirements(resolved, environ, offline=offline, video=video),
        ]

    @asynccontextmanager
    async def make(
        self, resolved: Project, context: GameContext, folder: Path
    ) -> AsyncIterator[NativeGame]:
        if not (engine := find_engine(context.environ, resolved.major)):
            raise Refused(f"{_NO_GODOT[resolved.major]}.", code="requirement_missing")
        kind = ProbedGame if engine.takes_the_probe else GodotGame
        game = kind(resolved, engine, context, folder)
        async with game.on_a_display():
            await game.set_up()
            yield game
