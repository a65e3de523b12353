"""The nodes that show in a game, as an outline and as controls."""

import json
from collections.abc import Sequence

from msgspec import Struct

from runtally.drivers.desktop import at_point, within
from runtally.drivers.games import Box, Control
from runtally.journal.events import Type

_CONTROLS = ("button", "checkbox", "menuitem", "textbox", "slider")
_SHOWN_MARKS = ("disabled", "covered", "checked")


class Node(Struct):
    """As `probe.gd` describes it. `box` is within the window."""

    role: str
    name: str
    box: Box | None = None
    value: str | None = None
    marks: tuple[str, ...] = ()


class Tree:
    """`corner` is where the window is, on a screen of this `size`."""

    def __init__(
        self, nodes: Sequence[Node] = (), corner: Sequence[int] = (), size: tuple[int, int] = (0, 0)
    ) -> None:
        self.lines: list[str] = []
        self._marks: dict[Control, tuple[str, ...]] = {}
        for node in nodes:
            if node.box is None:
                self._add(node, "")
                continue
            x, y, width, height = node.box
            if box := within((x + corner[0], y + corner[1], width, height), size):
                ref = self._ref(node, box) if node.role in _CONTROLS else ""
                self._add(node, ref + " [box={},{},{},{}]".format(*box))
        self.controls = tuple(self._marks)

    def is_unconnected(self, x: int | None, y: int | None) -> bool:
        control = None if x is None or y is None else at_point(self.controls, x, y)
        return control is not None and "unconnected" in self._marks[control]

    def is_secret(self, action: Type) -> bool:
        for control, marks in self._marks.items():
            if action.target:
                is_meant = (
                    action.target.split(" #")[0].strip().casefold() in control.name.casefold()
                )
            elif action.ref in (None, "window"):
                is_meant = "focused" in marks
            else:
                is_meant = action.ref == control.ref
            if is_meant and "secret" in marks:
                return True
        return False

    def _ref(self, node: Node, box: Box) -> str:
        ref, marks = f"e{len(self._marks) + 1}", node.marks
        control = Control(ref, node.role, node.name, box, "disabled" in marks, "covered" in marks)
        self._marks[control] = marks
        return f" [ref={ref}]"

    def _add(self, node: Node, place: str) -> None:
        marks = "".join(f" [{mark}]" for mark in _SHOWN_MARKS if mark in node.marks)
        value = f": {' '.join(node.value.split())}" if node.value else ""
        name = json.dumps(node.name, ensure_ascii=False)
        self.lines.append(f"  - {node.role} {name}{marks}{place}{value}")
