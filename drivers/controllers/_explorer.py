"""The controller that needs no model. It is seeded, and does no I/O.

It takes turns between trying a game's controls one by one, which `_places.py` keeps track of, and
playing it in bursts, which `_bursts.py` makes. What ends play or leaves the game comes last.
"""

import random
import re
from contextlib import nullcontext
from typing import Self
from urllib.parse import urlsplit

from runtally.drivers.controllers._bursts import EVERY_KEY, Bursts, holds
from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Stop,
    Turn,
)
from runtally.drivers.controllers._lobby import LobbyPlayer
from runtally.drivers.controllers._places import Move, Place, Places, Priority
from runtally.drivers.games import Screen, middle
from runtally.journal import Append
from runtally.journal.events import Action, ActionEnded, Burst, Click, Navigate, NoteAdded
from runtally.projections.play import Budget

_VERY_LATE = 0.9  # of the run's steps or time
_CONTROLS_IN_A_ROW = 6  # before a burst has its turn
_MAX_LINKS = 3  # that leave the game
# Unchanged steps in a row before it does what worked before, and before it takes the screen for
# dead. The play loop gives up at 12.
_MAX_IDLE, _LAST_CHANCE = 7, 9
_MAX_NOTES = 20
_AN_ENDING = re.compile(r"\b(win|won|victory|the end|congratulations|thanks for|complete)", re.I)
_DEAD_END = "The game reached a dead end: no control, key, click or wait changes the screen."

Choice = tuple[Move | Action, str]


class ExplorerKind(ControllerKind):
    fills_its_time = True
    burst_share = 0.5  # A game may slow down, and what is kept for last must still get its turn.

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        is_ours = name == "explorer" and settings.options.model != name
        return cls(name, settings) if is_ours else None

    def open(self, briefing: Briefing, append: Append, budget: Budget) -> nullcontext[Controller]:
        explorer = Explorer(briefing.seed, briefing.game.size)
        return nullcontext(LobbyPlayer(explorer, briefing.player) if briefing.players else explorer)


class Explorer(Controller):
    def __init__(self, seed: int, size: tuple[int, int]) -> None:
        self._random = random.Random(seed)
        self._places, self._bursts = Places(self._random), Bursts(self._random, size)
        self._seen: set[str] = set()  # fingerprints
        self._named: set[str] = set()  # the controls seen so far
        self._idle: list[Move | Action] = []  # what did nothing since the last change
        self._last: tuple[Place, Move | Action] | None = None
        self._last_resort: Burst | None = None
        self._first_path = ""
        self._finale: list[Choice] = []
        self._in_a_row = self._links = 0
        self._found = self._found_at_restart = 0
        self._clicked_background = False
        self._noted: set[str] = set()

    async def decide(self, turn: Turn) -> Decision:
        screen, known = turn.screen, len(self._places)
        if not self._first_path:
            self._begin(screen)
        place = self._places.enter(screen)
        notes = [_new_screen_note(screen, self._named)] if len(self._places) > known > 0 else []
        self._named.update(control.name for control in screen.controls)
        if self._last and turn.last:
            notes += self._learn(*self._last, turn.last, place, screen)
        self._seen.add(screen.fingerprint)
        if not (choice := self._choose(place, turn)):
            return Decision(Stop("finished", "Nothing is left to try."), notes=self._fresh(notes))
        move, why = choice
        self._last = place, move
        self._in_a_row = 0 if isinstance(move, Burst) else self._in_a_row + 1
        self._links += isinstance(move, Move) and move.leaves
        return Decision(move.action if isinstance(move, Move) else move, why, self._fresh(notes))

    def _learn(
        self, origin: Place, move: Move | Action, ended: ActionEnded, place: Place, screen: Screen
    ) -> list[NoteAdded]:
        unseen = screen.fingerprint not in self._seen
        if isinstance(move, Move):
            self._places.learn(origin, move, ended, place, unseen=unseen)
        elif isinstance(move, Burst) and move not in (self._last_resort, EVERY_KEY):
            self._bursts.learn(ended, unseen=unseen)
        if ended.changed and not ended.fault:
            self._idle.clear()
            self._bursts.responded(discovery=(ended.new_code_blocks or 0) >= 10)
            self._found += isinstance(move, Burst) and unseen
            return []
        self._idle.append(move)
        if ended.fault or ended.detail:
            return []
        if isinstance(move, Move):
            name = move.control.name or move.control.role
            return [NoteAdded(text=f'"{name}" did nothing that I could see.', source="controller")]
        if move is self._last_resort and self._is_dead_end(place, screen):
            return [NoteAdded(text=_DEAD_END, source="dead_end", severity="minor")]
        return []

    def _is_dead_end(self, place: Place, screen: Screen) -> bool:
        """Play led here, and this is neither the game's ending nor another of its pages."""
        usable = (m for m in place.moves if not (m.leaves or m.control.covered))
        in_game = urlsplit(screen.url).path == self._first_path and len(self._seen) > 1
        over = _AN_ENDING.search(screen.text)
        return in_game and not over and all(move in self._idle for move in usable)

    def _choose(self, place: Place, turn: Turn) -> Choice | None:
        screen, late = turn.screen, turn.is_late
        if self._finale and turn.progress >= _VERY_LATE:
            return self._finale.pop(0)
        if len(self._idle) >= _LAST_CHANCE and (choice := self._give_up(screen)):
            return choice
        if len(self._idle) >= _MAX_IDLE and (choice := self._get_unstuck(place)):
            return choice
        if click := self._background_click(screen):
            return click, "See what a click on nothing does, to compare the controls with."
        has_keys = screen.inputs is None or "key" in screen.inputs
        plays = has_keys or screen.canvases or self._bursts.areas(screen)
        due = self._in_a_row >= _CONTROLS_IN_A_ROW * (1 if plays else 3)
        if due and (burst := self._burst(place, turn, late)):
            return burst
        first_tries = [Priority.NEW_CONTROL, *(self._late_priorities() if late else ())]
        if choice := self._places.first_try(place, *first_tries):
            return choice
        # Both get their turn, since a game's menus can be walked for ever.
        if plays and self._in_a_row and (burst := self._burst(place, turn, late)):
            return burst
        return self._go_on(place, turn, late)

    def _begin(self, screen: Screen) -> None:
        self._first_path = urlsplit(screen.url).path or "/"
        # A game often listens for keys before it has made what they work on.
        if screen.inputs and "key" in screen.inputs:
            why = "Start again, and press every key before play begins."
            self._finale = [(Navigate(url=self._first_path), why), (EVERY_KEY, why)]

    def _go_on(self, place: Place, turn: Turn, late: bool) -> Choice | None:
        """With no new control in reach."""
        places = self._places
        if choice := places.first_try(
            place, Priority.CONTROL_IN_A_NEW_PLACE, Priority.MORE_OF_THE_SAME
        ):
            return choice
        if late or self._idle:
            if choice := places.first_try(place, Priority.ALWAYS_COVERED):
                return choice
            if places.passed_by and (restart := self._restart()):
                return restart, "Start again, to reach controls that were passed by."
        # A move that did nothing may work now: a door, once the key is found.
        proven = self._random.random() < 0.85
        move = self._repeat(place, proven=proven)
        chance = 0.03 if move and place.undoes_play(move) and not self._idle else 0.3
        if move and self._random.random() < chance:
            return move, "This may lead somewhere new."
        if burst := self._burst(place, turn, late):
            return burst
        return (
            self._get_unstuck(place)
            or places.first_try(place, *self._late_priorities())
            or self._give_up(turn.screen)
        )

    def _burst(self, place: Place, turn: Turn, late: bool) -> Choice | None:
        # Those that open another screen would leave the rest of the burst clicking blind.
        avoided = [move for move in place.moves if move.is_late or place.undoes_play(move)]
        steady = [
            move.control
            for move in place.moves
            if move in self._places.worked and isinstance(move.action, Click)
            if not (move in avoided or move.control.covered or move in place.exits)
        ]
        boxes = [move.control.box for move in avoided]
        return self._bursts.choose(turn, steady, boxes, late=late)

    def _late_priorities(self) -> list[Priority]:
        return [Priority.ENDS_PLAY, *([Priority.LEAVES] if self._links < _MAX_LINKS else [])]

    def _background_click(self, screen: Screen) -> Click | None:
        """Once, where one listener serves several controls."""
        taken = [*screen.canvases, *(control.box for control in screen.controls)]
        for surface in () if self._clicked_background else screen.surfaces:
            x, y, width, height = surface
            corner = x + width - 2, y + height - 2
            serves = any(holds(surface, middle(control.box)) for control in screen.controls)
            if serves and min(corner) >= 0 and not any(holds(box, corner) for box in taken):
                self._clicked_background = True
                return Click(x=corner[0], y=corner[1])
        return None

    def _repeat(self, place: Place, *, proven: bool) -> Move | None:
        """A move that has not just failed. `proven` ones have worked before."""

        def allowed(move: Move) -> bool:
            worked = move in self._places.worked
            return (worked or not proven) and not (move.is_late or move in self._idle)

        return self._places.repeat(place, allowed)

    def _get_unstuck(self, place: Place) -> Choice | None:
        """After a game over, the way on is often the very control that was kept for last."""
        if move := self._repeat(place, proven=True):
            return move, "This worked before."
        ending = self._places.repeat(
            place, lambda m: m.is_late and not (m.leaves or m in self._idle)
        )
        return (ending, "Nothing else responds.") if ending else None

    def _give_up(self, screen: Screen) -> Choice | None:
        if not any(move is self._last_resort for move in self._idle):
            self._last_resort = self._bursts.everything(screen)
            return self._last_resort, "Nothing responds; try everything."
        restart = self._restart() if len(self._seen) > 1 else None
        return (restart, "Nothing responds; start again.") if restart else None

    def _restart(self) -> Navigate | None:
        """Only if something was tried or seen for the first time since the last one."""
        found = self._places.tried + self._found
        if found == self._found_at_restart:
            return None
        self._found_at_restart = found
        return Navigate(url=self._first_path)

    def _fresh(self, notes: list[NoteAdded]) -> tuple[NoteAdded, ...]:
        room = len(self._noted) < _MAX_NOTES
        fresh = tuple(n for n in notes if n.text not in self._noted and (room or n.severity))
        self._noted.update(note.text for note in fresh)
        return fresh


def _new_screen_note(screen: Screen, known: set[str]) -> NoteAdded:
    """What is new comes first, or every screen would be told by the same menu bar."""
    controls = sorted(screen.controls, key=lambda control: control.name in known)
    names = [f'"{control.name}"' for control in controls if control.name]
    offered = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
    text = f"Reached a new screen, with {offered or 'no named controls'}."
    return NoteAdded(text=text, source="controller")
