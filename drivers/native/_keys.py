"""Keys as a terminal or a display takes them."""

import re

from runtally.drivers.games import NAMED_KEYS, key_names, not_a_key

_BY_POSITION = re.compile(r"key([a-z])|digit([0-9])")  # as a browser's KeyA and Digit1


def chord(written: str) -> list[str]:
    """Each key of `Shift+a`, as one character or a name. Raises `Fault` for any other."""
    return list(map(_key, key_names(written)))


def _key(name: str) -> str:
    if found := _BY_POSITION.fullmatch(name.lower()):
        return found[1] or found[2]
    if len(name) != 1 and name not in NAMED_KEYS:
        raise not_a_key(name)
    return " " if name == "Space" else name
