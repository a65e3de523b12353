"""The driver for X11 programs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from runtally.drivers.desktop._game import DesktopGame
from runtally.drivers.games import GameContext, GameInfo
from runtally.drivers.native import NativeDriver, NativeGame, find_program
from runtally.drivers.system import require_found
from runtally.journal.events import RequirementsChecked

_RULES = (
    "What the outline does not list, aim at by `x` and `y` in the picture. To type where the focus "
    "is, use the ref `window`. navigate starts the program again."
)
_NO_XVFB = "The game's display needs Xvfb on PATH: install the package xvfb"


class DesktopDriver(NativeDriver):
    name = "desktop"
    info = GameInfo("desktop game", rules=_RULES, resizable=True)

    def requirements(self, environ: Mapping[str, str]) -> RequirementsChecked:
        return require_found("Xvfb", bool(find_program(environ, "Xvfb")), _NO_XVFB, at="start")

    @asynccontextmanager
    async def make(
        self, resolved: Any, context: GameContext, folder: Path
    ) -> AsyncIterator[NativeGame]:
        game = DesktopGame(resolved, context, folder)
        async with game.on_a_display():
            yield game
