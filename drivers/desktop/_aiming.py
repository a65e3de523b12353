"""Finding the control that an action names, and a name that finds it in another run."""

import re
from collections.abc import Sequence

from runtally.drivers.games import Box, Control, Fault


def named(controls: Sequence[Control], ref: str | None, target: str | None) -> Control:
    """`Buy #2` is the second control that is called Buy."""
    if ref:
        if found := [control for control in controls if control.ref == ref]:
            return found[0]
        raise Fault("stale_ref", f"The screen has no control {ref}; use a name, or x and y.")
    name, number = (target or "").strip(), 0
    if not _called(controls, name) and (numbered := re.fullmatch(r"(.*) #([1-9]\d{0,3})", name)):
        name, number = numbered[1], int(numbered[2])
    found = _called(controls, name) or [c for c in controls if name.casefold() in c.name.casefold()]
    if len(found) > 1 and not number:
        raise Fault("ambiguous", f'{len(found)} controls fit; add a number, as in "{name} #2".')
    if len(found) < max(number, 1):
        raise Fault("not_found", f'No control is called "{target}"; aim by x and y.')
    return found[max(number, 1) - 1]


def lasting_name(controls: Sequence[Control], control: Control) -> str:
    alike = _called(controls, control.name)
    return f"{control.name} #{alike.index(control) + 1}" if len(alike) > 1 else control.name


def at_point(controls: Sequence[Control], x: int, y: int) -> Control | None:
    for control in reversed(controls):
        left, top, width, height = control.box
        if not control.covered and 0 <= x - left < width and 0 <= y - top < height:
            return control
    return None


def within(box: Box, size: tuple[int, int]) -> Box | None:
    """The part of a box that is on the screen."""
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[0] + box[2], size[0]), min(box[1] + box[3], size[1])
    return (left, top, right - left, bottom - top) if right > left and bottom > top else None


def _called(controls: Sequence[Control], name: str) -> list[Control]:
    return [control for control in controls if control.name.casefold() == name.casefold()]
