"""Taking values out of a provider's JSON, which may hold anything."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]
MAX_COUNT = 10**15
# These keep an event within the journal's limits, whatever a provider sends.
MAX_NAME_CHARS = 256
MAX_RAW_USAGE_BYTES = 64 << 10
MAX_RAW_USAGE_DEPTH = 8
_NUMBER, _NESTED = (int, Decimal), (dict, list)


def storable(raw: Json | None) -> dict[str, Any] | None:
    """The provider's own object, if an event can hold it."""
    try:
        if raw and _is_plain(raw, MAX_RAW_USAGE_DEPTH):
            return dict(raw) if len(msgspec.json.encode(raw)) <= MAX_RAW_USAGE_BYTES else None
    except ValueError:  # half of a surrogate pair
        pass
    return None


def _is_plain(value: Any, depth: int) -> bool:
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, _NUMBER):
            if not -MAX_COUNT < each < MAX_COUNT:
                return False
        elif isinstance(each, _NESTED) and not (depth > 1 and _is_plain(each, depth - 1)):
            return False
    return True


def money(value: Any) -> Decimal | None:
    """A call's charge. One below zero is no charge, and must not lower a total."""
    if type(value) not in (int, Decimal) or value < 0:
        return None
    return Decimal(value) if -40 < Decimal(value).adjusted() < 9 else None


def short(name: str | None) -> str | None:
    """A name of bounded length, with no half of a surrogate pair."""
    return name[:MAX_NAME_CHARS].encode(errors="replace").decode() if name else None


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *path: str) -> str | None:
    found = dig(value, *path)
    return found if isinstance(found, str) and found else None


def items(value: Any, *path: str) -> list[Json]:
    found = dig(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def count(raw: Any, *path: str) -> int | None:
    found = dig(raw, *path)
    if found is None:
        return None
    if type(found) is int and 0 <= found < MAX_COUNT:
        return found
    if isinstance(found, str) and found.isdecimal():
        found = Decimal(found)
    if isinstance(found, bool | str | list | dict) or not 0 <= found < MAX_COUNT or found % 1:
        raise ValueError(f"{path[-1]} is not a count")
    return int(found)


def required(raw: Json, key: str) -> int:
    found = count(raw, key)
    if found is None:
        raise ValueError(f"{key} is missing")
    return found


def unknown_fields(value: Any, known: Collection[str], path: str = "") -> Iterator[str]:
    """The dotted paths that are not `known` and hold something. A list adds nothing to a path."""
    if not isinstance(value, _NESTED):
        if value and value != "0" and path[1:] not in known:
            yield path[1:]
    elif len(path) > MAX_NAME_CHARS:  # This also bounds the depth.
        yield path[1:]
    elif isinstance(value, dict):
        for key, inner in value.items():
            if inner:
                yield from unknown_fields(inner, known, f"{path}.{key}")
    else:
        for inner in value:
            yield from unknown_fields({"": inner} if type(inner) is list else inner, known, path)
