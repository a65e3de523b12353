"""The driver for programs that run in a terminal."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from runtally.drivers.games import GameContext, GameInfo
from runtally.drivers.native import NativeDriver, NativeGame
from runtally.drivers.system import require_found
from runtally.journal.events import RequirementsChecked

_RULES = (
    "The screen is the terminal's text, and there is no mouse. To enter a line, use type with the "
    "ref `line`: it presses Enter for you. navigate starts the program again."
)
_NO_TERMINAL = "A terminal game needs a pseudo-terminal: play it on Linux, macOS or WSL"


class TerminalDriver(NativeDriver):
    name = "terminal"
    info = GameInfo("terminal game", rules=_RULES, resizable=True)

    def requirements(self, environ: Mapping[str, str]) -> RequirementsChecked:
        return require_found("terminal", os.path.exists("/dev/ptmx"), _NO_TERMINAL, at="start")

    def make(
        self, resolved: Sequence[str], context: GameContext, folder: Path
    ) -> nullcontext[NativeGame]:
        from runtally.drivers.terminal._game import TerminalGame  # It needs a Unix.

        return nullcontext(TerminalGame(resolved, context, folder))
