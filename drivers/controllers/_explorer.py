"""The controller that needs no model. It is seeded, and does no I/O.

It maps the game as places, each a screen with one set of controls, and the moves between them. It
takes the most promising untried move, walking back to one if need be. Otherwise it repeats moves,
favouring those that led to screens it had not seen.
"""

import random
import re
from collections import Counter, defaultdict, deque
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self
from urllib.parse import urlsplit

from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Stop,
    Turn,
)
from runtally.drivers.games import FIELD_ROLES, Box, Control, Screen
from runtally.journal import Append
from runtally.journal.events import Action, ActionEnded, Click, Key, Navigate, NoteAdded, Type, Wait
from runtally.projections.play import Budget

_KEYS = ("ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft", "Space", "Enter", *"wasd", "Escape")
_POINTS = [(x, y) for y in (0.5, 0.75, 0.25) for x in (0.5, 0.2, 0.8)]
_MENTIONS_KEYS = re.compile(r"\b(arrows?|wasd|keys|keyboard|press|space ?bar)\b|[←↑→↓]", re.I)
_SOUNDS_FINAL = re.compile(r"\b(back|quit|exit|restart|reset|delete|give up|log ?out)\b", re.I)
# Unchanged steps in a row before it does something sure to work, and the same while there are
# new controls to try. The play loop gives up at 12.
_MAX_IDLE, _MAX_IDLE_WITH_NEW_CONTROLS = 5, 8
_LAST_CHANCE = 10  # on a game-over screen, all that worked before is dead
_MAX_WALKS = 8  # along one way, in case that way leads somewhere else each time
_MAX_NOTES = 20


class _Priority(IntEnum):
    """Why a move is worth a first try, best first."""

    NEW_CONTROL = 0
    LIKELY_INPUT = 1  # a key or a point, where the screen suggests them
    CONTROL_IN_A_NEW_PLACE = 2
    ALWAYS_COVERED = 3  # under a dialog it is no fault, so give it time to come free
    NEW_INPUT = 4


@dataclass(frozen=True)
class _Move:
    """Known by its `name`, which outlasts refs and scores."""

    name: str
    action: Action = field(compare=False)
    control: Control | None = field(default=None, compare=False)

    @property
    def covered(self) -> bool:
        return bool(self.control and self.control.covered)


_WAIT = _Move("wait", Wait(ms=1500))


@dataclass(eq=False)
class _Place:
    moves: list[_Move] = field(default_factory=list)
    wants_input: bool = False
    tries: Counter[_Move] = field(default_factory=Counter)
    gains: defaultdict[_Move, float] = field(default_factory=lambda: defaultdict(float))
    walks: Counter[_Move] = field(default_factory=Counter)
    exits: "dict[_Move, _Place]" = field(default_factory=dict)


class ExplorerKind(ControllerKind):
    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        is_ours = name == "explorer" and settings.options.model != name
        return cls(name, settings) if is_ours else None

    def open(self, briefing: Briefing, append: Append, budget: Budget) -> nullcontext[Controller]:
        return nullcontext(Explorer(briefing.seed, briefing.game.size))


class Explorer(Controller):
    def __init__(self, seed: int, size: tuple[int, int]) -> None:
        self._whole_screen: Box = (0, 0, *size)
        self._random = random.Random(seed)
        self._places: dict[tuple[str, frozenset[_Move]], _Place] = {}
        self._tries: Counter[_Move] = Counter()
        self._worked: set[_Move] = set()
        self._uncovered: set[_Move] = set()
        self._seen: set[str] = set()  # fingerprints
        self._idle: Counter[_Move] = Counter()  # what did nothing since the last change
        self._last: tuple[_Place, _Move] | None = None
        self._first_path = ""
        self._known_at_restart = 0
        self._noted: set[str] = set()

    async def decide(self, turn: Turn) -> Decision:
        screen, known = turn.screen, len(self._places)
        place = self._enter(screen)
        texts = [_new_screen_note(screen)] if len(self._places) > known > 0 else []
        if self._last and turn.last:
            self._learn(*self._last, turn.last, place, screen)
            texts += _dead_control_note(self._last[1], turn.last)
        self._seen.add(screen.fingerprint)
        notes = self._notes(texts)
        if not (choice := self._choose(place)):
            return Decision(Stop("finished", "Nothing is left to try."), notes=notes)
        move, why = choice
        self._last = place, move
        return Decision(move.action, why, notes)

    def _enter(self, screen: Screen) -> _Place:
        path = urlsplit(screen.url).path
        self._first_path = self._first_path or path or "/"
        every = _control_moves(screen)
        controls = [move for move in every if not move.covered]
        self._uncovered.update(controls)
        place = self._places.setdefault((path, frozenset(controls)), _Place())
        place.moves = every + self._input_moves(screen, place)
        place.wants_input = bool(
            screen.canvases or not controls or _MENTIONS_KEYS.search(screen.text)
        )
        return place

    def _input_moves(self, screen: Screen, place: _Place) -> list[_Move]:
        """Keys, and points on the largest canvas. A point that is repeated wanders a little."""
        moves = [_Move(key, Key(key=key)) for key in _KEYS]
        if screen.canvases or not screen.controls:
            area = max(screen.canvases, key=lambda b: b[2] * b[3], default=self._whole_screen)
            for index, point in enumerate(_POINTS if screen.canvases else _POINTS[:1]):
                move = _Move(f"point {point}", _click_in(area, *point))
                if place.tries[move] and self._random.random() < 0.5:
                    x, y = (part + self._random.uniform(-0.15, 0.15) for part in point)
                    move = _Move(move.name, _click_in(area, x, y))
                moves.insert(index * 2, move)
        return moves

    def _learn(
        self, origin: _Place, move: _Move, ended: ActionEnded, place: _Place, screen: Screen
    ) -> None:
        self._tries[move] += 1
        origin.tries[move] += 1
        origin.exits.pop(move, None)
        if not ended.changed or ended.fault:
            self._idle[move] += 1
            origin.gains[move] -= 0.5 if ended.fault == "hang" else 0
            return
        self._idle.clear()
        self._worked.add(move)
        origin.gains[move] += 0.25 if screen.fingerprint in self._seen else 1
        if place is not origin and move in origin.moves:
            origin.exits[move] = place

    def _choose(self, place: _Place) -> tuple[_Move, str] | None:
        fresh_controls = self._untried(place, _Priority.NEW_CONTROL)
        max_idle = _MAX_IDLE_WITH_NEW_CONTROLS if fresh_controls else _MAX_IDLE
        if self._idle.total() >= max_idle and (choice := self._get_unstuck(place)):
            return choice
        for priority in _Priority:
            if priority == _Priority.NEW_INPUT and (move := self._restart_for_the_unreached()):
                return move, "Start again, to reach controls that were passed by."
            if untried := self._untried(place, priority):
                return self._pick(untried), "Not tried here yet."
            if move := self._way_to(place, priority):
                place.walks[move] += 1
                return move, "On the way to something not tried yet."
        # A move that did nothing may work now: a door, once the key is found.
        hopeful = self._idle.total() < _MAX_IDLE
        if hopeful and (move := self._repeat(place, proven=self._random.random() < 0.85)):
            return move, "This may lead somewhere new."
        if choice := self._get_unstuck(place):
            return choice
        move = self._repeat(place, proven=False) if hopeful else None
        return (move, "This may work now.") if move else None

    def _priority(self, place: _Place, move: _Move) -> _Priority | None:
        if place.tries[move]:
            return None
        if move.covered:
            known = move in self._uncovered or self._tries[move]
            return None if known else _Priority.ALWAYS_COVERED
        if move.control and not self._tries[move]:
            return _Priority.NEW_CONTROL
        if move.control:
            return _Priority.CONTROL_IN_A_NEW_PLACE if move in self._worked else None
        if place.wants_input and (self._tries[move] < 2 or move in self._worked):
            return _Priority.LIKELY_INPUT
        return None if self._tries[move] else _Priority.NEW_INPUT

    def _untried(self, place: _Place, priority: _Priority) -> list[_Move]:
        return [move for move in place.moves if self._priority(place, move) == priority]

    def _pick(self, moves: list[_Move]) -> _Move:
        ranks = {move: _rank(move.control) for move in moves if move.control}
        if moves[0] not in ranks:
            return moves[0]
        # Roughly in reading order: the game itself comes before its footer and its settings.
        order = {move: index + self._random.uniform(0, 3) for index, move in enumerate(moves)}
        return min(ranks, key=lambda move: (ranks[move], order[move]))

    def _way_to(self, start: _Place, priority: _Priority) -> _Move | None:
        """The first move of the shortest known way to a place with such a move."""
        first_moves: dict[_Place, _Move | None] = {start: None}
        queue = deque([start])
        while queue:
            place = queue.popleft()
            if self._untried(place, priority):
                return first_moves[place]
            for move in place.moves:
                beyond = place.exits.get(move)
                if beyond and beyond not in first_moves and place.walks[move] < _MAX_WALKS:
                    first_moves[beyond] = first_moves[place] or move
                    queue.append(beyond)
        return None

    def _repeat(self, place: _Place, *, proven: bool) -> _Move | None:
        """A move that has not just failed, by what it gained. `proven` ones have worked before."""
        moves = [move for move in place.moves if not (self._idle[move] or move.covered)]
        moves = [move for move in moves if move in self._worked or not proven]
        weights = [
            (max(place.gains[move] + 0.5, 0.01) / (place.tries[move] + 1)) ** 2 for move in moves
        ]
        return self._random.choices(moves, weights)[0] if moves else None

    def _restart_for_the_unreached(self) -> _Move | None:
        passed_by = any(self._untried(p, _Priority.NEW_CONTROL) for p in self._places.values())
        return self._restart() if passed_by else None

    def _restart(self) -> _Move | None:
        """Only if something was tried for the first time since the last one."""
        move = _Move("restart", Navigate(url=self._first_path))
        known = sum(len(place.tries.keys() - {move, _WAIT}) for place in self._places.values())
        if known == self._known_at_restart:
            return None
        self._known_at_restart = known
        return move

    def _get_unstuck(self, place: _Place) -> tuple[_Move, str] | None:
        """The surest way to make something happen."""
        if self._idle.total() < _LAST_CHANCE and (move := self._repeat(place, proven=True)):
            return move, "This worked before."
        if not self._idle[_WAIT]:
            return _WAIT, "Nothing responds; see whether the game moves on by itself."
        if len(self._seen) > 1 and (move := self._restart()):
            return move, "Nothing responds; start again."
        return (move, "This worked before.") if (move := self._repeat(place, proven=True)) else None

    def _notes(self, texts: list[str]) -> tuple[NoteAdded, ...]:
        fresh = [text for text in texts if text not in self._noted]
        fresh = fresh[: _MAX_NOTES - len(self._noted)]
        self._noted.update(fresh)
        return tuple(NoteAdded(text=text, source="controller") for text in fresh)


def _control_moves(screen: Screen) -> list[_Move]:
    moves = []
    same_name: Counter[str] = Counter()
    for control in screen.controls:
        if not control.disabled:
            name = f"{control.role} {re.sub(r'[0-9]+', '#', control.name)}"
            same_name[name] += 1
            moves.append(_Move(f"{name} {same_name[name]}", _use(control), control))
    return moves


def _use(control: Control) -> Action:
    if not control.ref:
        return _click_in(control.box, 0.5, 0.5)
    if control.options:
        return Type(ref=control.ref, text=control.options[0])
    if control.role in ("textbox", "searchbox", "spinbutton"):
        return Type(ref=control.ref, text=_text_for(control))
    return Click(ref=control.ref)


def _text_for(field: Control) -> str:
    if field.role == "spinbutton":
        return "3"
    return "ada@example.com" if "mail" in field.name.casefold() else "Ada"


def _click_in(box: Box, across: float, down: float) -> Click:
    x, y, width, height = box
    return Click(x=max(int(x + across * width), 0), y=max(int(y + down * height), 0))


def _rank(control: Control) -> int:
    """Fields before the buttons that send them, and last what is likely to leave the screen."""
    if control.role in FIELD_ROLES:
        return 0
    if _SOUNDS_FINAL.search(control.name):
        return 3
    return 2 if control.role == "link" else 1


def _new_screen_note(screen: Screen) -> str:
    names = [f'"{control.name}"' for control in screen.controls if control.name]
    offered = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
    return f"Reached a new screen, with {offered or 'no named controls'}."


def _dead_control_note(move: _Move, ended: ActionEnded) -> list[str]:
    if move.control and not (ended.changed or ended.fault or ended.detail):
        return [f'"{move.control.name or move.control.role}" did nothing that I could see.']
    return []
