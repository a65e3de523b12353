"""Checks a request's body against an official SDK's types. A key that they lack is a fault."""

from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

_hints = cache(lambda kind: get_type_hints(kind, include_extras=True))


def fault(value, kind, at="body", extensions=()):
    """What is wrong with `value` as a `kind`, or None. `extensions` are keys to pass over."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return fault(value, inner[0], at, extensions)
    if origin in (Union, UnionType):
        faults = []
        for each in inner:
            if (found := fault(value, each, at, extensions)) is None:
                return None
            faults.append(found)
        return max(faults, key=len)
    if origin is Literal:
        return None if value in inner else f"{at} cannot be {value!r}"
    if is_typeddict(kind) and isinstance(value, dict):
        return _object_fault(value, _hints(kind), at, extensions)
    if origin in (dict, Mapping):
        return None if isinstance(value, dict) else f"{at} is no object"
    if origin and isinstance(value, list):
        faults = (fault(item, inner[0], f"{at}.{n}", extensions) for n, item in enumerate(value))
        return next(filter(None, faults), None)
    plain = kind in (str, int, float, bool, NoneType, object)
    return None if plain and isinstance(value, kind) else f"{at} has the wrong type"


def _object_fault(value, hints, at, extensions):
    required = {key for key, kind in hints.items() if get_origin(kind) is Required}
    if odd := (required - value.keys()) | (value.keys() - hints.keys() - set(extensions)):
        return f"{at}: {min(odd)}?"
    faults = (fault(value[k], hints[k], f"{at}.{k}", extensions) for k in value if k in hints)
    return next(filter(None, faults), None)
