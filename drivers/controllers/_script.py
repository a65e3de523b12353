"""A script as the player: a file of actions, one a line."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from runtally.drivers.controllers._actions import parse_action
from runtally.drivers.controllers._controller import (
    MAX_SAID_CHARS,
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    ScriptLine,
    Stop,
    Turn,
)
from runtally.drivers.files import read_text
from runtally.journal import Append, BadInput
from runtally.journal.events import Action
from runtally.projections.play import WORD, Budget, Part, Say

T = TypeVar("T")

_EXAMPLE = 'Write one action a line, such as {"kind":"key","key":"ArrowUp"}.'


@dataclass(repr=False)
class ScriptKind(ControllerKind):
    """A script plays to its end, unless --steps cuts it short."""

    actions: tuple[Action, ...] = ()

    is_scripted = True
    stops_when_stuck = False

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        path = settings.options.script
        if not (name == "script" and path):
            return None
        if settings.options.shared_world:
            return cls(name, settings, lines=_read_lines(Path(path), _parse_shared))
        return cls(name, settings, read_script(Path(path)))

    def open(self, briefing: Briefing, append: Append, budget: Budget) -> nullcontext[Controller]:
        return nullcontext(Script(self.actions))

    def with_part(self, part: Part) -> Self:
        moves = (cue.move for cue in part)
        return replace(self, actions=tuple(m for m in moves if m and not isinstance(m, Say)))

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
    return _read_lines(path, _parse_alone)


def _read_lines(path: Path, parse: Callable[[Any], T]) -> tuple[T, ...]:
    actions = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                actions.append(parse(msgspec.json.decode(line.strip())))
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadInput(f"{path}, line {number} is not one JSON object. {_EXAMPLE}") from error
        except ValueError as error:
            raise BadInput(f"{path}, line {number}: {error}. {_EXAMPLE}") from error
    return tuple(actions)


def _parse_alone(value: Any) -> Action:
    if isinstance(value, dict) and ("persona" in value or value.get("kind") == "say"):
        raise ValueError('"persona" and "say" need --shared-world')
    return parse_action(value)


def _parse_shared(value: Any) -> ScriptLine:
    if not isinstance(value, dict):
        return None, parse_action(value)
    persona = value.pop("persona", None)
    if persona is not None and not (isinstance(persona, str) and persona.strip()):
        raise ValueError('"persona" must be a name')
    if value.get("kind") != "say":
        return persona, parse_action(value)
    match {key: item for key, item in value.items() if key != "kind" and item is not None}:
        case {"text": str(text), **rest} if not rest and 0 < len(text.strip()) <= MAX_SAID_CHARS:
            return persona, Say(text=text)
        case {"after": str(label), **rest} if not rest and WORD.search(label):
            return persona, Say(after=label)
    raise ValueError(
        f'say takes a "text" of up to {MAX_SAID_CHARS} characters, or else "after", the words '
        "that come before a code on the screen"
    )
