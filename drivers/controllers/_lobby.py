"""The explorer in a shared world. It knows a lobby by its words, and does not walk out of one.

The first player opens a room and says its code, and the others enter that code. For the rest, each
explores as it would alone.
"""

import re
from dataclasses import replace

from runtally.drivers.controllers._controller import Controller, Decision, Stop, Turn
from runtally.drivers.games import Control, Screen
from runtally.journal.events import ActionEnded, Burst, Click, Key, Navigate, Type, Wait
from runtally.projections.play import WORD, is_code, screen_words

_LABEL = r"code|pin|room|lobby|(?:game|room|lobby|match|session)[ _-]?(?:id|code)"
_LABELLED = re.compile(rf"\b(?:{_LABEL})(?:\W+is)?\W+(?=({WORD.pattern}))", re.I)
_TAKES_A_CODE = re.compile(rf"\b({_LABEL}|join|invite)\b", re.I)
_OPENS = re.compile(r"\b(create|host|new|start)\b", re.I)
_JOINS = re.compile(r"\b(join|enter|connect)\b", re.I)
_LEAVES = re.compile(r"\b(leave|disconnect|quit|exit|log ?out|to (the )?(lobby|menu))\b", re.I)
_NAME = re.compile("name", re.I)
_OWN_CODE = "4721"  # Digits fit a field of any kind.
_WAIT = Wait(ms=2000)
_INPUT_MS = 50
_MAX_WAITS = 10  # in a lobby

Form = tuple[Control, Control | None]


class LobbyPlayer(Controller):
    def __init__(self, explorer: Controller, player: int) -> None:
        self._explorer, self._player = explorer, player
        self._heard: str | None = None  # a code that is yet to be entered
        self._chosen: str | None = None  # a code of its own that is yet to be said
        self._known: set[str] = set()  # codes, and whatever looked like one as the game loaded
        self._used: set[str] = set()  # the names of controls
        self._button: str | None = None  # the name of the one that sends the code just typed
        self._empty_room: str | None = None  # the screen on which it said its code
        self._sends = self._in_a_room = self._explored = False
        self._waits = 0
        self._last: ActionEnded | None = None

    async def decide(self, turn: Turn) -> Decision:
        if self._explored:  # It learns only from its own moves.
            self._last = turn.last
        for line in turn.heard:
            if heard := [word for word in WORD.findall(line.text) if is_code(word)]:
                self._heard = None if self._in_a_room else heard[-1]
                self._known.add(heard[-1])
        shown = screen_words(turn.screen.text, turn.screen.url)
        code = None if self._sends else self._code_to_say(turn, shown)
        if code and turn.last and not (self._in_a_room or self._heard):
            self._in_a_room, self._empty_room = True, shown
        decision = self._wait("to join") if shown == self._empty_room else self._meet(turn.screen)
        self._explored = decision is None
        return replace(decision or await self._explore(turn), say=code)

    def _code_to_say(self, turn: Turn, shown: str) -> str | None:
        codes = [code for code in _codes(turn.screen, shown) if code not in self._known]
        chosen, self._chosen = self._chosen, None
        self._known.update(codes)
        # A code that is there from the start may be a title, so only the first player says it.
        return codes[0] if codes and (turn.last or not self._player) else chosen

    def _meet(self, screen: Screen) -> Decision | None:
        usable = [c for c in screen.controls if c.ref and not (c.disabled or c.covered)]
        fields = [control for control in usable if control.role in ("textbox", "spinbutton")]
        buttons = [control for control in usable if control not in fields]
        if self._sends:
            self._sends, self._in_a_room = False, not self._chosen
            ref = next((button.ref for button in buttons if button.name == self._button), None)
            return Decision(Click(ref=ref) if ref else Key(key="Enter"), "Send the code.")
        slots = [field for field in fields if _TAKES_A_CODE.search(field.name)]
        joins = [button for button in buttons if _JOINS.search(button.name)]
        if self._in_a_room or not (slots or joins):
            return None
        if name := self._unused([f for f in fields if f not in slots and _NAME.search(f.name)]):
            return Decision(Type(ref=name.ref, text=f"Player{self._player + 1}"), "Give a name.")
        # Each field for a code goes with the next button.
        forms = [
            (s, next((b for b in usable[usable.index(s) :] if b in buttons), None)) for s in slots
        ]
        if self._player or self._heard:
            return self._join(forms, joins)
        return self._open(forms, [button for button in buttons if _OPENS.search(button.name)])

    def _join(self, forms: list[Form], joins: list[Control]) -> Decision | None:
        if not forms:
            way = self._unused(joins)
            return Decision(Click(ref=way.ref), "Look for the others.") if way else None
        if not (code := self._heard):
            return self._wait("to say a code")
        slot, button = next((form for form in forms if form[1] in joins), forms[0])
        self._heard = None
        return self._enter(code, slot, button if button in joins or not joins else joins[0])

    def _open(self, forms: list[Form], opens: list[Control]) -> Decision | None:
        """Some games give a room its code, and others ask for one."""
        for slot, button in forms:
            if (button in opens or not opens) and _OWN_CODE not in self._known:
                self._known.add(_OWN_CODE)
                self._chosen = _OWN_CODE
                return self._enter(_OWN_CODE, slot, button)
        way = self._unused(opens)
        return Decision(Click(ref=way.ref), "Open a room.") if way else None

    def _enter(self, code: str, slot: Control, button: Control | None) -> Decision:
        self._sends, self._button = True, button.name if button else None
        return Decision(Type(ref=slot.ref, text=code), "Enter the room's code.")

    def _wait(self, what_for: str) -> Decision | None:
        self._waits += 1
        why = f"Wait for another player {what_for}."
        return Decision(_WAIT, why) if self._waits <= _MAX_WAITS else None

    def _unused(self, controls: list[Control]) -> Control | None:
        control = next((control for control in controls if control.name not in self._used), None)
        self._used.update([control.name] if control else [])
        return control

    async def _explore(self, turn: Turn) -> Decision:
        decision = await self._explorer.decide(replace(turn, last=self._last))
        # A screen on which nothing responds may be waiting for another player.
        notes = tuple(note for note in decision.notes if note.source != "dead_end")
        exits = {c.ref for c in turn.screen.controls if c.ref and _LEAVES.search(c.name)}
        move = decision.move
        leaves = isinstance(move, Stop | Navigate) or (
            isinstance(move, Click) and move.ref in exits
        )
        if leaves and not turn.is_late:
            self._explored, self._last = False, None
            return Decision(_WAIT, "It may be another player's turn.", notes)
        return replace(
            decision, move=_brief(move) if isinstance(move, Burst) else move, notes=notes
        )


def _brief(burst: Burst) -> Burst:
    """A burst is made for a clock that runs fast. In real time, the others would have to wait."""
    kept, left_ms = [], _WAIT.ms
    for part in burst.parts():
        if left_ms > 0:
            kept.append(Wait(ms=min(part.ms, left_ms)) if isinstance(part, Wait) else part)
            left_ms -= getattr(part, "ms", None) or _INPUT_MS
    return Burst.of(kept)


def _codes(screen: Screen, shown: str) -> list[str]:
    words = _LABELLED.findall(shown)
    # A label or a button may be in capitals too.
    named = {word for control in screen.controls for word in WORD.findall(control.name)}
    return [w for w in words if is_code(w) and w not in named and not _TAKES_A_CODE.fullmatch(w)]
