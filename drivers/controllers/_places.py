"""The explorer's map: places, each a screen with one set of controls, and the moves on them."""

import random
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from urllib.parse import urlsplit

from runtally.drivers.controllers._bursts import holds
from runtally.drivers.games import FIELD_ROLES, Control, Screen, middle
from runtally.journal.events import Action, ActionEnded, Click, Type

_STARTS = re.compile(r"\W*(play|start|begin|new game)\b", re.I)
_LEAVES_THE_SCREEN = re.compile(r"\b(back|cancel|close|no|about|credits)\b", re.I)
_ANSWERS_A_DIALOG = re.compile(r"ok(ay)?|yes|no|cancel|close|continue|got it|x|\u00d7", re.I)
_ENDS_PLAY = re.compile(
    r"\b(quit|exit|restart|reset|delete|give up|log ?out|disconnect|leave (game|lobby|match))\b",
    re.I,
)
_STARTS_OVER = re.compile(r"\b(new game|start over|(play|try) again|retry|replay)\b", re.I)
# A script may open another site, which no address gives away.
_LEADS_AWAY = re.compile(
    r"\b(facebook|twitter|tweet|reddit|discord|github|app store|google ?(play|\+))(?!\w)"
    r"|^(share|donate)\W*$",
    re.I,
)
# In another language the words above match nothing, and a finding's steps are hard to read.
_TRANSLATES = re.compile(
    r"\b(deutsch|español|français|italiano|polski|português|русский)\b|中文|日本語|한국어",
    re.I,
)
_MAX_WALKS = 8  # along one way, in case that way leads somewhere else each time
_ENOUGH_ALIKE = 2  # namesakes in a row that ran no new code


class Priority(IntEnum):
    """Why a move is worth a first try, best first."""

    NEW_CONTROL = 0
    CONTROL_IN_A_NEW_PLACE = 1
    MORE_OF_THE_SAME = 2
    ALWAYS_COVERED = 3  # under a dialog it is no fault, so give it time to come free
    ENDS_PLAY = 4
    LEAVES = 5


@dataclass(frozen=True)
class Move:
    """Using a control. It is known by its `name`, which outlasts refs and scores."""

    name: str
    action: Action = field(compare=False)
    control: Control = field(compare=False)

    @property
    def family(self) -> str:
        """What it shares with its namesakes, such as the other cells of a board."""
        return self.name.rpartition(" ")[0]

    @property
    def leaves(self) -> bool:
        return self.control.leaves or bool(_LEADS_AWAY.search(self.control.name))

    @property
    def is_late(self) -> bool:
        name, options = self.control.name, self.control.options
        translates = any(map(_TRANSLATES.search, (name, *options)))
        return self.leaves or translates or bool(_ENDS_PLAY.search(name))


@dataclass(eq=False)
class Place:
    moves: list[Move] = field(default_factory=list)
    wrappers: set[Move] = field(default_factory=set)
    tries: Counter[Move] = field(default_factory=Counter)
    gains: defaultdict[Move, float] = field(default_factory=lambda: defaultdict(float))
    walks: Counter[Move] = field(default_factory=Counter)
    exits: "dict[Move, Place]" = field(default_factory=dict)

    @property
    def shows_a_dialog(self) -> bool:
        free = (move.control.name for move in self.moves if not move.control.covered)
        return any(map(_ANSWERS_A_DIALOG.fullmatch, free))

    def undoes_play(self, move: Move) -> bool:
        """Like a New Game button beside the board, and unlike one on a menu."""
        return move not in self.exits and bool(_STARTS_OVER.search(move.control.name))


class Places:
    """`worked` are the moves that ever changed anything."""

    def __init__(self, chance: random.Random) -> None:
        self.worked: set[Move] = set()
        self._random = chance
        self._places: dict[tuple[str, frozenset[Move]], Place] = {}
        self._tries: Counter[Move] = Counter()
        self._uncovered: set[Move] = set()
        self._dull: Counter[str] = Counter()  # by family

    def __len__(self) -> int:
        return len(self._places)

    @property
    def tried(self) -> int:
        return sum(len(place.tries) for place in self._places.values())

    @property
    def passed_by(self) -> bool:
        """Whether a control was seen somewhere and never tried."""
        return any(self.untried(place, Priority.NEW_CONTROL) for place in self._places.values())

    def enter(self, screen: Screen) -> Place:
        moves = _moves(screen)
        free = frozenset(move for move in moves if not move.control.covered)
        self._uncovered |= free
        place = self._places.setdefault((urlsplit(screen.url).path, free), Place())
        place.moves, place.wrappers = moves, _wrappers(free)
        return place

    def learn(
        self, origin: Place, move: Move, ended: ActionEnded, place: Place, *, unseen: bool
    ) -> None:
        self._tries[move] += ended.fault != "hidden"  # one that slid away is still to be tried
        self._dull[move.family] = self._dull[move.family] + 1 if ended.new_code_blocks == 0 else 0
        origin.tries[move] += 1
        origin.exits.pop(move, None)
        if not ended.changed or ended.fault:
            origin.gains[move] -= 0.5 if ended.fault == "hang" else 0
            return
        self.worked.add(move)
        origin.gains[move] += (1 if unseen else 0.25) + bool(ended.new_code_blocks)
        if place is not origin:
            origin.exits[move] = place

    def first_try(self, place: Place, *priorities: Priority) -> tuple[Move, str] | None:
        """The most promising untried move, or a step on the way to one."""
        for priority in priorities:
            if untried := self.untried(place, priority):
                # Roughly in reading order: the game itself comes before its footer and settings.
                order = {move: n + self._random.uniform(0, 3) for n, move in enumerate(untried)}
                return min(
                    untried, key=lambda m: (_rank(m.control), order[m])
                ), "Not tried here yet."
            if move := self._way_to(place, priority):
                place.walks[move] += 1
                return move, "On the way to something not tried yet."
        return None

    def untried(self, place: Place, priority: Priority) -> list[Move]:
        return [move for move in place.moves if self._priority(place, move) == priority]

    def repeat(self, place: Place, allowed: Callable[[Move], bool]) -> Move | None:
        """One of the allowed moves, by what it has gained."""
        moves = [move for move in place.moves if allowed(move) and not move.control.covered]
        weights = [
            (max(place.gains[move] + 0.5, 0.01) / (place.tries[move] + 1)) ** 2 for move in moves
        ]
        return self._random.choices(moves, weights)[0] if moves else None

    def _priority(self, place: Place, move: Move) -> Priority | None:
        if place.tries[move]:
            return None
        if move.control.covered:
            known = move in self._uncovered or self._tries[move] or move.is_late
            return None if known or place.shows_a_dialog else Priority.ALWAYS_COVERED
        if self._tries[move]:
            # A drop-down is a setting. It does the same everywhere, and often reloads the game.
            again = move in self.worked and not (move.is_late or move.control.options)
            dull = self._dull[move.family] >= _ENOUGH_ALIKE
            priority = Priority.MORE_OF_THE_SAME if dull else Priority.CONTROL_IN_A_NEW_PLACE
            return priority if again else None
        if move.is_late:
            return Priority.LEAVES if move.leaves else Priority.ENDS_PLAY
        if self._dull[move.family] >= _ENOUGH_ALIKE or move in place.wrappers:
            return Priority.MORE_OF_THE_SAME
        return Priority.NEW_CONTROL

    def _way_to(self, start: Place, priority: Priority) -> Move | None:
        """The first move of the shortest known way to a place with such a move."""
        first_moves: dict[Place, Move | None] = {start: None}
        queue = deque([start])
        while queue:
            place = queue.popleft()
            if self.untried(place, priority):
                return first_moves[place]
            for move in place.moves:
                beyond = place.exits.get(move)
                if beyond and beyond not in first_moves and place.walks[move] < _MAX_WALKS:
                    first_moves[beyond] = first_moves[place] or move
                    queue.append(beyond)
        return None


def _moves(screen: Screen) -> list[Move]:
    moves = []
    same_name: Counter[str] = Counter()
    for control in screen.controls:
        if not control.disabled:
            name = f"{control.role} {re.sub(r'[0-9]+', '#', control.name)}"
            same_name[name] += 1
            moves.append(Move(f"{name} {same_name[name]}", _use(control), control))
    return moves


def _wrappers(moves: frozenset[Move]) -> set[Move]:
    """Like a bar of tabs with a hand cursor, where a click reaches one of the tabs."""
    middles = [middle(move.control.box) for move in moves]
    plain = (move for move in moves if move.control.role == "clickable")
    return {move for move in plain if sum(holds(move.control.box, at) for at in middles) > 2}


def _use(control: Control) -> Action:
    if not control.ref:
        x, y = middle(control.box)
        return Click(x=max(x, 0), y=max(y, 0))
    if control.options:
        return Type(ref=control.ref, text=control.options[-1])  # faults gather at the limits
    if control.role in ("textbox", "searchbox", "spinbutton"):
        return Type(ref=control.ref, text=_text_for(control))
    return Click(ref=control.ref)


def _text_for(field: Control) -> str:
    if field.role == "spinbutton":
        return "3"
    return "ada@example.com" if "mail" in field.name.casefold() else "Ada"


def _rank(control: Control) -> int:
    """Fields before the buttons that send them, then play, and last what leaves the screen."""
    if control.role in FIELD_ROLES:
        return 0
    if _STARTS.match(control.name):
        return 1
    if _LEAVES_THE_SCREEN.search(control.name):
        return 4
    return 3 if control.role == "link" else 2
