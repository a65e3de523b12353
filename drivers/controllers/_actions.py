"""Actions as JSON: the schema that a model is given, and reading one."""

from typing import Any, get_args

import msgspec

from runtally.drivers.files import plain_words
from runtally.journal.events import Action, Click, Drag, Swipe, Wheel
from runtally.projections.play import SEVERITIES

SEVERITY_SCHEMA = {"type": "string", "enum": list(SEVERITIES)}
_KINDS = {str(kind.__struct_config__.tag): kind for kind in get_args(Action)}
_TEXT, _COUNT = {"type": "string", "maxLength": 200}, {"type": "integer", "minimum": 0}
_MS = {**_COUNT, "maximum": 10_000}
_POINT = {"x": _COUNT, "y": _COUNT}
_PRESS = {
    "button": {"type": "string", "enum": ["left", "right", "middle"]},
    "count": {"type": "integer", "enum": [1, 2]},
}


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
