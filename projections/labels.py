"""Labels, which say whose call a dispatch was, as in `team=search`.

A name is 1 to 63 letters, digits, dots, dashes and underscores, and a value is 1 to 256 printable
characters. A dispatch has at most 16 labels.
"""

import re
from collections.abc import Iterable, Mapping

MAX_LABELS, MAX_NAME_CHARS, MAX_VALUE_CHARS = 16, 63, 256
BY_LABEL = "label:"
_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_CHARS - 1}}}", re.ASCII)


def split_label(pair: str) -> tuple[str, str]:
    """NAME=VALUE, less the spaces around either. The value may be empty. Raises ValueError."""
    name, equals, value = (part.strip() for part in pair.partition("="))
    if not equals:
        raise ValueError(f"{_shown(pair)} is not a label. Write NAME=VALUE, as in team=search.")
    check_label_name(name)
    return name, value


def parse_labels(pairs: Iterable[str]) -> dict[str, str]:
    """Labels from NAME=VALUE items. Raises ValueError."""
    labels: dict[str, str] = {}
    for name, value in map(split_label, pairs):
        if labels.setdefault(name, value) != value:
            raise ValueError(f"The label {_shown(name)} has two values. Give it one.")
    return checked_labels(labels)


def checked_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A copy of the labels, sorted by name. Raises ValueError for any outside the limits."""
    if not isinstance(labels, Mapping):
        raise ValueError('Labels must be a mapping, as in {"team": "search"}.')
    if len(labels) > MAX_LABELS:
        raise ValueError(f"There are {len(labels)} labels, and the limit is {MAX_LABELS}.")
    for name, value in labels.items():
        check_label_name(name)
        if not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise ValueError(f"The label {name} needs a value, as printable text on one line.")
        if len(value) > MAX_VALUE_CHARS:
            raise ValueError(f"The label {name} has a value over {MAX_VALUE_CHARS} characters.")
    return dict(sorted(labels.items()))


def label_in(word: str) -> str:
    """The name in `label:NAME`. Raises ValueError."""
    if not word.startswith(BY_LABEL):
        raise ValueError(f"{_shown(word)} is not {BY_LABEL}NAME, as in {BY_LABEL}team.")
    check_label_name(name := word.removeprefix(BY_LABEL))
    return name


def check_label_name(name: str) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError(
            f"{_shown(name)} cannot name a label. Use up to {MAX_NAME_CHARS} letters, digits, "
            "dots, dashes and underscores."
        )


def _shown(text: object) -> str:
    return repr(str(text)[:80])
