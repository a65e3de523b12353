"""Talking to `probe.gd` inside a game. They use files, which `--offline` does not cut off."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec

from runtally.drivers.godot._project import override
from runtally.drivers.godot._tree import Node

_SCRIPT = "runtally_probe.gd"


class Probe:
    """`folder` is the game's TMPDIR. `nodes` are those of the last answer."""

    def __init__(self, folder: Path) -> None:
        self.nodes: list[Node] = []
        self._folder, self._number = folder, 0

    def install(self, project: Path) -> None:
        shutil.copyfile(Path(__file__).with_name("probe.gd"), project / _SCRIPT)
        override(project, "autoload", f'RuntallyProbe="res://{_SCRIPT}"')

    def ask(self, frames: int, *, look: bool = False) -> Callable[[], bool]:
        """Let the game run these frames. Gives a function that says whether it has."""
        self._number += 1
        (draft := self._folder / "question.new").write_text(f"{self._number} {frames} {look:d}")
        draft.replace(self._folder / "question")
        return self._has_answered

    def is_drawing(self) -> bool:
        return (self._folder / "drawing").exists()

    def _has_answered(self) -> bool:
        try:
            text = (self._folder / "answer").read_text("utf-8", "replace")
        except FileNotFoundError:
            return False
        if not text.startswith(f"{self._number} "):
            return False
        # Godot leaves control characters in its JSON as they are.
        self.nodes = msgspec.convert(json.loads(text.partition(" ")[2], strict=False), list[Node])
        return True
