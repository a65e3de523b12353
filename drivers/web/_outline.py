"""Playwright's outline of a page: its controls, finding one by name, and its text for a model."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from math import dist

from runtally.drivers.games import FIELD_ROLES, Box, Control
from runtally.drivers.web._page_state import Clickable, FramePlace, PageState, Password

MAX_TEXT_CHARS = 8_000
_MAX_LINE_CHARS = 2_000
_MAX_NAME_CHARS = 80
_OFF_SCREEN, _LEFT_OUT = "(Off the screen:)", "(The rest of the page is left out.)"
_CONTROL_ROLES = (
    *FIELD_ROLES,
    *("button", "link", "checkbox", "radio", "switch", "tab", "option", "treeitem"),
    *("menuitem", "menuitemcheckbox", "menuitemradio"),
)
_LINE = re.compile(
    r"""(?P<indent>\ *)-\ (?P<quote>'?)(?P<role>[\w/]+)
        (?:\ (?P<name>"(?:[^"\\]|\\.)*"|/.*/))?
        (?P<marks>(?:\ \[[^\]]*\])*)(?P=quote)(?::\ ?(?P<text>.*))?""",
    re.VERBOSE,
)


@dataclass(eq=False)
class Node:
    """One line of the outline. `box` is within the page, even for a node in a frame."""

    line: str
    role: str
    name: str
    text: str
    marks: dict[str, str]
    box: Box
    parent: "Node | None" = None
    frame: FramePlace | None = None
    children: "list[Node]" = field(default_factory=list)

    @property
    def ref(self) -> str:
        return self.marks.get("ref", "")

    @property
    def is_control(self) -> bool:
        return self.role in (*_CONTROL_ROLES, "clickable")

    @property
    def words(self) -> str:
        """Its visible text. What a field holds is not that."""
        if self.role in FIELD_ROLES or self.role.startswith("/"):
            return ""
        inner = (child.words or child.name for child in self.children)
        return " ".join(filter(None, [self.text, *inner]))

    @property
    def label(self) -> str:
        return (self.name or self.words)[:_MAX_NAME_CHARS].strip()

    def is_within(self, other: "Node") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.is_within(other))


class Outline:
    def __init__(self, snapshot: str, state: PageState) -> None:
        self._lines = _parse(snapshot, state)
        self._state = state
        self.nodes = [node for node in self._lines if node.ref]
        for clickable in state.clickables:
            self._adopt(clickable)
        self._faded = {node for node in self.nodes if _has_faded(node, state)}

    def text(self, scrub: Callable[[str], str]) -> tuple[str, bool]:
        """The outline, and whether it was cut. If it was, what is on the screen comes first."""
        nodes = [node for node in self._lines if node.role != "/baseURI"]
        nodes = [n for n in nodes if not any(n is f or n.is_within(f) for f in self._faded)]
        whole = scrub("\n".join(node.line for node in nodes))
        if len(whole) <= MAX_TEXT_CHARS:
            return whole, False
        shown = _in_view(nodes, self._state)
        # What follows the screen comes before what has been scrolled past.
        start = next((n for n, node in enumerate(nodes) if node in shown and not node.children), 0)
        rest = (node.line for node in nodes[start:] + nodes[:start] if node not in shown)
        lines = [*(node.line for node in nodes if node in shown), _OFF_SCREEN, *rest]
        kept, room = [], MAX_TEXT_CHARS - len(_LEFT_OUT)
        for line in map(scrub, lines):  # Scrubbed first, so that no secret is cut in two.
            line = line if len(line) <= _MAX_LINE_CHARS else f"{line[:_MAX_LINE_CHARS]}…"
            if (room := room - len(line) - 1) < 0:
                break
            kept.append(line)
        return "\n".join([*kept, _LEFT_OUT]), True

    def controls(self, leaves: Callable[[str], bool]) -> tuple[Control, ...]:
        """`leaves` says whether a link's address is outside the game."""
        shown = (node for node in self.nodes if node.is_control and node not in self._faded)
        return tuple(_control(node, self._state, leaves) for node in shown)

    def by_ref(self, ref: str) -> Node | None:
        return next((node for node in self.nodes if node.ref == ref), None)

    def named(self, name: str, *, fields: bool = False) -> list[Node]:
        """The best matches: controls before plain text, and whole names before parts of one.

        `Buy #2` is the second control called Buy, and one with no name is called by its role.
        """
        wanted = _plain(name)
        first = [n for n in self.nodes if (n.role in FIELD_ROLES if fields else n.is_control)]
        for group in ([n for n in first if n not in self._faded], first, self.nodes):
            if found := _called(group, wanted):
                return found
        if nth := re.fullmatch(r"(.+) #([1-9]\d{0,5})", wanted):
            return self.named(nth[1], fields=fields)[int(nth[2]) - 1 : int(nth[2])]
        part = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
        return _innermost([node for node in first if part.search(_plain(node.label))])

    def _adopt(self, clickable: Clickable) -> None:
        """Mark a control that has no role. Its line may be that of a wrapper around it."""
        name = _plain(clickable.name).replace(" ", "")
        for node in reversed(self.nodes):
            same_words = name and _plain(node.name or node.words).replace(" ", "") == name
            if node.box == clickable.box or (same_words and contains(node.box, clickable.box)):
                if not node.is_control:
                    node.role, node.box = "clickable", clickable.box
                    node.line = node.line.replace(" [box=", " [cursor=pointer] [box=", 1)
                return
        self.nodes.append(Node("", "clickable", clickable.name, "", {}, clickable.box))


def _in_view(nodes: list[Node], state: PageState) -> set[Node]:
    """Those on the screen, and their ancestors. Bare text has no box, so its neighbours decide."""
    seen = {node for node in nodes if _is_on_screen(node, state)}
    shown = set(seen)
    for parent in filter(shown.__contains__, nodes):
        siblings = parent.children
        boxed = any("box" in sibling.marks for sibling in siblings)
        for place, child in enumerate(siblings):
            beside = not seen.isdisjoint(siblings[max(place - 1, 0) : place + 2])
            if "box" not in child.marks and (beside or not boxed or child.role.startswith("/")):
                shown.add(child)
    for node in reversed(nodes):
        if node in shown and node.parent:
            shown.add(node.parent)
    return shown


def _is_on_screen(node: Node, state: PageState) -> bool:
    x, y, width, height = node.box
    if node.frame:
        left, top, across, down = node.frame.box
        if not (left - width < x < left + across and top - height < y < top + down):
            return False
    return state.on_screen(node.box) is not None


def contains(outer: Box, inner: Box) -> bool:
    """Whether the centre of `inner` is in `outer`."""
    x, y, width, height = outer
    return 0 <= inner[0] + inner[2] / 2 - x <= width and 0 <= inner[1] + inner[3] / 2 - y <= height


def _parse(snapshot: str, state: PageState) -> list[Node]:
    nodes: list[Node] = []
    parents: list[Node] = []
    secret: set[Node] = set()
    for match in filter(None, map(_LINE.fullmatch, snapshot.split("\n"))):
        del parents[len(match["indent"]) // 2 :]
        node = _node(match)
        node.parent = parents[-1] if parents else None
        if node.role == "text" and node.parent in secret:
            continue
        if node.role == "/url":
            node.line = node.line.partition("?")[0]  # scrubbing knows only absolute URLs
        if node.role == "textbox" and any(_holds(node, password) for password in state.passwords):
            secret.add(node)
            node.line, node.text = node.line.removesuffix(f": {match['text']}"), ""
        if parent := node.parent:
            node.frame = _place(parent, state) if parent.role == "iframe" else parent.frame
            parent.children.append(node)
        if node.frame and "box" in node.marks:
            node.box = node.frame.on_page(node.box)
            marks = match["marks"].replace(node.marks["box"], ",".join(map(str, node.box)))
            node.line = node.line[: match.start("marks")] + marks + node.line[match.end("marks") :]
        nodes.append(node)
        parents.append(node)
    return nodes


def _place(frame: Node, state: PageState) -> FramePlace:
    """The two boxes of a frame are read at different moments, and rounded differently."""
    near = (place for place in state.frames if dist(place.box, frame.box) < 4)
    return next(near, FramePlace(frame.box, *frame.box[:2]))


def _node(match: re.Match[str]) -> Node:
    marks = dict(re.findall(r"\[([\w-]+)=?([^\]]*)\]", match["marks"]))
    x, y, width, height = map(int, marks.get("box", "0,0,0,0").split(","))
    name = (match["name"] or "").replace("''", "'") if match["quote"] else match["name"] or ""
    role = match["role"]
    if marks.get("cursor") == "pointer" and role not in _CONTROL_ROLES:
        role = "clickable"
    text = _unquoted(match["text"] or "")
    return Node(match[0], role, _unquoted(name), text, marks, (x, y, width, height))


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text.strip('"')


def _holds(node: Node, password: Password) -> bool:
    return node.box == password.box or _plain(node.text) == _plain(password.value)


def _has_faded(node: Node, state: PageState) -> bool:
    return node.is_control and any(
        faded.box == node.box and _plain(faded.name) in ("", _plain(node.name or node.words))
        for faded in state.faded
    )


def _control(node: Node, state: PageState, leaves: Callable[[str], bool]) -> Control:
    options = tuple(
        child.name
        for child in node.children
        if child.role == "option" and not child.marks.keys() & {"selected", "disabled"}
    )
    disabled = "disabled" in node.marks or node.box in state.read_only
    covered = node.box in state.covered
    away = any(map(leaves, _addresses(node)))
    return Control(node.ref, node.role, node.label, node.box, disabled, covered, options, away)


def _addresses(node: Node) -> list[str]:
    """Where a click on it leads: as a link, as a button in one, or as a wrapper around one."""
    inner = node.children[0].children if len(node.children) == 1 else []
    around = node.parent.children if node.parent else []
    return [line.text for line in (*node.children, *inner, *around) if line.role == "/url"]


def _called(nodes: list[Node], wanted: str) -> list[Node]:
    def names(node: Node) -> tuple[str, ...]:
        return (node.label or node.role, node.name, node.words)

    return _innermost([node for node in nodes if wanted in map(_plain, names(node))])


def _innermost(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if not any(other.is_within(node) for other in nodes)]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
