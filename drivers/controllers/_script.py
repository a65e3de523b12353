"""The script controller: it plays given actions, to reproduce a finding."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from runtally.drivers.controllers._actions import parse_action
from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Stop,
    Turn,
)
from runtally.drivers.files import read_text
from runtally.journal import Append, BadInput
from runtally.journal.events import Action
from runtally.projections.play import Budget

_EXAMPLE = 'Write one action a line, such as {"kind":"key","key":"ArrowUp"}.'


@dataclass(repr=False)
class ScriptKind(ControllerKind):
    """A script plays to its end, unless --steps cuts it short."""

    actions: tuple[Action, ...]

    stops_when_stuck = False

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        path = settings.options.script
        return cls(name, settings, read_script(Path(path))) if name == "script" and path else None

    def open(self, briefing: Briefing, append: Append, budget: Budget) -> nullcontext[Controller]:
        return nullcontext(Script(self.actions))

    def step_limit(self, default: int) -> None:
        return None

    def planned_steps(self, limit: int | None) -> int:
        return len(self.actions[:limit])


class Script(Controller):
    def __init__(self, actions: Iterable[Action]) -> None:
        self._actions = iter(actions)

    async def decide(self, turn: Turn) -> Decision:
        return Decision(next(self._actions, Stop("finished", "the script played to its end")))


def read_script(path: Path) -> tuple[Action, ...]:
    """The whole file is checked before anything is played. An empty one only loads the game."""
    actions = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                actions.append(parse_action(msgspec.json.decode(line.strip())))
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadInput(f"{path}, line {number} is not one JSON object. {_EXAMPLE}") from error
        except ValueError as error:
            raise BadInput(f"{path}, line {number}: {error}. {_EXAMPLE}") from error
    return tuple(actions)
