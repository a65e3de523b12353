"""Actions as JSON: the schema that a model is given, and scripts, which reproduce a finding."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import msgspec

from runtally.drivers.controllers._controller import (
    MAX_SAID_CHARS,
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Stop,
    Turn,
)
from runtally.drivers.files import plain_words, read_text
from runtally.journal import Append, BadInput
from runtally.journal.events import Action, Click, Drag, Swipe, Wheel
from runtally.projections.play import SEVERITIES, WORD, Budget, Say

T = TypeVar("T")
# In a shared world: whose line it is, or None for everyone's, and the move.
SharedLine = tuple[str | None, Action | Say]

SEVERITY_SCHEMA = {"type": "string", "enum": list(SEVERITIES)}
_KINDS = {str(kind.__struct_config__.tag): kind for kind in get_args(Action)}
_TEXT, _COUNT = {"type": "string", "maxLength": 200}, {"type": "integer", "minimum": 0}
_MS = {**_COUNT, "maximum": 10_000}
_POINT = {"x": _COUNT, "y": _COUNT}
_PRESS = {
    "button": {"type": "string", "enum": ["left", "right", "middle"]},
    "count": {"type": "integer", "enum": [1, 2]},
}
_EXAMPLE = 'Write one action a line, such as {"kind":"key","key":"ArrowUp"}.'


def parse_action(value: Any) -> Action:
    """Raises ValueError, in words that a person or a model can act on."""
    if not isinstance(value, dict) or str(value.get("kind")) not in _KINDS:
        raise ValueError(f'an action is an object whose "kind" is one of {", ".join(_KINDS)}')
    kind = _KINDS[value["kind"]]
    given = {key: item for key, item in value.items() if item is not None}
    if unknown := sorted(given.keys() - {"kind", *kind.__struct_fields__}):
        takes = ", ".join(kind.__struct_fields__)
        raise ValueError(f'{value["kind"]} takes {takes}, and not "{unknown[0]}"')
    try:
        action: Action = msgspec.convert(given, Action, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(plain_words(error)) from error
    if isinstance(action, Click | Drag | Swipe | Wheel):
        _check_aim(action, value["kind"])
    return action


def _parse_alone(value: Any) -> Action:
    if isinstance(value, dict) and ("persona" in value or value.get("kind") == "say"):
        raise ValueError('"persona" and "say" need --shared-world')
    return parse_action(value)


def _parse_shared(value: Any) -> SharedLine:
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


def _check_aim(action: Click | Drag | Swipe | Wheel, kind: str) -> None:
    aimless = isinstance(action, Swipe | Wheel) and action.x is action.y is None
    if not (action.target or action.ref or aimless) and None in (action.x, action.y):
        raise ValueError(f'a {kind} needs a "target", a "ref", or both "x" and "y"')
    if isinstance(action, Drag) and not action.to and None in (action.to_x, action.to_y):
        raise ValueError('a drag needs "to", or both "to_x" and "to_y"')
    if isinstance(action, Wheel) and not (action.dx or action.dy):
        raise ValueError('a wheel needs "dx" or "dy"')
    if isinstance(action, Click) and action.touch and action.button != "left":
        raise ValueError('a touch has no "button"')


def object_schema(
    required: dict[str, Any], optional: dict[str, Any] | None = None
) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": required | (optional or {}),
        "required": list(required),
        "additionalProperties": False,
    }


def _form(kind: str, optional: dict[str, Any] | None = None, **required: Any) -> dict[str, Any]:
    return object_schema({"kind": {"type": "string", "enum": [kind]}, **required}, optional)


ACTION_SCHEMA = {
    "anyOf": [
        _form("click", _PRESS, ref=_TEXT),
        _form("click", _PRESS, target=_TEXT),
        _form("click", _PRESS, **_POINT),
        _form("drag", ref=_TEXT, to=_TEXT),
        _form("drag", **_POINT, to_x=_COUNT, to_y=_COUNT),
        _form(
            "swipe", _POINT, direction={"type": "string", "enum": ["up", "down", "left", "right"]}
        ),
        _form("wheel", _POINT, dy={"type": "integer"}),
        _form("burst", inputs={**_TEXT, "maxLength": 2000}),
        _form("key", {"ms": _MS}, key=_TEXT),
        _form("type", ref=_TEXT, text=_TEXT),
        _form("navigate", url=_TEXT),
        _form("wait", ms=_MS),
        _form("quit"),
    ]
}


@dataclass(repr=False)
class ScriptKind(ControllerKind):
    """A script plays to its end, unless --steps cuts it short. A shared world's has `lines`."""

    actions: tuple[Action, ...]
    lines: tuple[SharedLine, ...] = ()

    stops_when_stuck = False

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        path = settings.options.script
        if not (name == "script" and path):
            return None
        if settings.options.shared_world:
            return cls(name, settings, (), _read_lines(Path(path), _parse_shared))
        return cls(name, settings, read_script(Path(path)))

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
