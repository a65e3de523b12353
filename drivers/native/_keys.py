"""Keys by the names that scripts use for a web game."""

import re

MODIFIERS = ("Alt", "Control", "Meta", "Shift")
_ARROWS = ("ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight")
_NAMED = (
    *(*MODIFIERS, *_ARROWS, *(f"F{number}" for number in range(1, 13))),
    *(
        "Backspace",
        "Delete",
        "End",
        "Enter",
        "Escape",
        "Home",
        "Insert",
        "PageDown",
        "PageUp",
        "Tab",
    ),
)
_SPELLINGS = {
    **{name.lower(): name for name in _NAMED},
    **{name.removeprefix("Arrow").lower(): name for name in _ARROWS},
    **{f"key{letter}": letter for letter in "abcdefghijklmnopqrstuvwxyz"},
    **{f"digit{digit}": digit for digit in "0123456789"},
    "cmd": "Meta",
    "ctrl": "Control",
    "esc": "Escape",
    "return": "Enter",
    "space": " ",
}


def chord(written: str) -> list[str]:
    """Each key of `Shift+a`, as one character or a name. Raises ValueError for any other."""
    keys = []
    for part in re.split(r"(?<=[^+])\+", written):
        key = _SPELLINGS.get(part.strip().lower(), part.strip() or part)
        if len(key) != 1 and key not in _NAMED:
            hint = "use a name such as a, Space, Enter or Shift+ArrowUp"
            raise ValueError(f'"{part}" is not a key; {hint}.')
        keys.append(key)
    return keys
