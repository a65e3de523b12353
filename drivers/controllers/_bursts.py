"""The explorer's bursts: the ways of playing that a screen allows, and which of them pay.

Each way keeps to a few inputs, since one that mixed them all would restart or pause the game every
few moves. A way that works is played for longer each time, which is how a game gets to its end.
"""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from runtally.drivers.controllers._controller import Turn
from runtally.drivers.controllers._lines import typed_lines
from runtally.drivers.games import Box, Control, Screen, middle
from runtally.journal.events import ActionEnded, Burst, Click, Drag, Input, Key, Wait, Wheel

_ARROWS = ("ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft")
_KITS = {
    "Space and Enter": ("Space", "Enter"),
    "the arrow keys": _ARROWS,
    "the arrow keys and Space": (*_ARROWS, "Space"),
    "WASD": (*"wasd", "Space"),
    "letters and digits": (*"zxczxcefghijklnotuvby12345", "Shift", "Enter", "Enter"),
}
_QUIT_KEYS = ("Escape", "Backspace", *"pqrm")
# Space and Enter come last, since they are likely to start the game.
EVERY_KEY = Burst.of(
    [Key(key=key) for key in (*_QUIT_KEYS, *_ARROWS, *"wasdzxchnu1", "Space", "Enter")]
)
_NAMED_KEY = re.compile(
    r"(?:\b(?i:press|hit|hold|key) ['\"\[]?([A-Za-z0-9])\b(?! [a-z]*key))|\b([B-HJ-Z]) (?:to|=|-) "
)
# A burst's length is its likely cost in real milliseconds on an idle machine.
_FIRST, _GROWTH, _LONGEST = 250, 3, 4500
_KEY_COST, _MOVE_COST, _GAME_MS_COST = 10, 20, 0.05
_REAL_MS_COST = 0.5  # under 1, since a look at a game that runs in real time is slow too
_SHARE_OF_TIME, _MIN_ROOM_MS = 0.3, 1000  # of what is left of the run, for one burst
_BREAKTHROUGH = 20  # new blocks of code
# Of the span from the least code that a way runs to the most. More may be just a gesture library.
_HEEDED = 0.6
_MAX_AREAS, _MIN_AREA_PX, _MIN_CELLS = 3, 10, 16
_LINES = "typed lines"
# Where no coverage tells the ways apart, the commonest controls get a head start.
_ROAMING, _ROAMING_SHARE = "the arrow keys held, and Space", 0.25
_WAITING = "no input, to let time pass"
_PATIENCE = 3000  # the cost of a minute's wait

Inputs = Callable[[], Iterator[Input]]


@dataclass
class _Way:
    """`worth` follows what its latest bursts gained. `slowness` is real cost over likely cost."""

    worth: float = 0
    code_run_chars: int = 0  # by its last burst
    length: float = _FIRST
    spent: float = 0
    slowness: float | None = None
    tried_at: int = -1  # how many discoveries there had been


class Bursts:
    def __init__(self, chance: random.Random, size: tuple[int, int]) -> None:
        self._random, self._size = chance, size
        self._ways: dict[str, _Way] = {}
        self._last, self._cost = "", 0.0
        self._broke_through = False  # a game that has just begun will not wait
        self._slowness = 1.0
        self._discoveries = 0
        self._failed: set[str] = set()  # since the game last responded
        self._avoided: Sequence[Box] = ()

    def choose(
        self, turn: Turn, controls: Sequence[Control], avoided: Sequence[Box], *, late: bool
    ) -> tuple[Burst, str] | None:
        """`controls` may be clicked again and again, and the `avoided` boxes never."""
        self._avoided = avoided
        offered = self._offered(turn.screen, controls, late)
        ways = {n: self._ways.setdefault(n, _Way()) for n in offered if n not in self._failed}
        if not ways:
            return None
        if not (self._broke_through and self._last in ways):
            # A game of buttons often runs on timers, and its time is cheap.
            idles = controls and not turn.screen.canvases and _WAITING in ways
            waits = idles and ways[_WAITING].spent < _PATIENCE
            self._last = _WAITING if waits else self._pick(ways)
        way = ways[self._last]
        # Only a near time limit lets the machine's speed into the choice.
        room_ms = max(turn.seconds_left * 1000 * _SHARE_OF_TIME, _MIN_ROOM_MS)
        most = min(way.length, room_ms / (way.slowness or self._slowness))
        parts, self._cost = [], 0.0
        for part in offered[self._last]():
            parts.append(part)
            self._cost += _cost(part, _REAL_MS_COST if turn.screen.real_time else _GAME_MS_COST)
            if self._cost >= most and (self._last != _LINES or part == Key(key="Enter")):
                break
        return Burst.of(parts), f"Play with {self._last}."

    def learn(self, ended: ActionEnded, *, unseen: bool) -> None:
        """`unseen` says that the burst left a screen that had not been seen."""
        way, responded = self._ways[self._last], ended.changed and not ended.fault
        gain = min((ended.new_code_blocks or 0) / _BREAKTHROUGH, 1) / 2 + (
            0.05 if responded and unseen else 0
        )
        # Long play that still finds anything is getting somewhere, and another way may undo that.
        is_long = way.length > _FIRST * _GROWTH
        self._broke_through = (ended.new_code_blocks or 0) >= (1 if is_long else _BREAKTHROUGH)
        way.worth = gain if way.tried_at < 0 else (way.worth + gain) / 2
        way.code_run_chars = (ended.code_run_chars or 0) if responded else 0
        way.tried_at = self._discoveries
        way.spent += self._cost
        way.slowness = self._slowness = max((ended.elapsed_ms or 0) / (self._cost + _FIRST), 0.5)
        grows = responded or self._last == _WAITING  # a wait may just have been too short
        way.length = min(way.length * _GROWTH, _LONGEST) if grows else _FIRST
        if not responded:
            self._failed.add(self._last)

    def responded(self, *, discovery: bool) -> None:
        """After any action that changed the game, a way that failed may work."""
        self._failed.clear()
        self._discoveries += discovery

    def everything(self, screen: Screen) -> Burst:
        """A long wait and one of each input, for a screen that seems to be dead."""
        self._avoided = [control.box for control in screen.controls]
        parts: list[Input] = [Wait(ms=10_000)]
        for area in self.areas(screen):
            parts += [self._click(area) for _ in range(8)] + [self._drag(area)]
        if _listens(screen, "key"):
            keys = dict.fromkeys(key for kit in (*_KITS.values(), _QUIT_KEYS) for key in kit)
            parts += [Key(key=key) for key in keys]
        return Burst.of(parts)

    def _pick(self, ways: dict[str, _Way]) -> str:
        if untried := [name for name, way in ways.items() if way.tried_at < 0]:
            return untried[0]
        # A page that moves by itself answers every way. Those that it heeds run more of its code.
        runs = [way.code_run_chars for way in ways.values() if way.code_run_chars] or [0]
        least, enough = min(runs), (max(runs) - min(runs)) * _HEEDED

        def claim(name: str) -> float:
            way = ways[name]
            heeded = min(max(way.code_run_chars - least, 0) / enough, 1) ** 2 if enough else 0
            # A way that was useless on the menu may be the very one for the game.
            stale = 0.05 if way.tried_at < self._discoveries else 0
            share = 0.01 + way.worth + stale + heeded / 2
            share += _ROAMING_SHARE if name == _ROAMING and not any(runs) else 0
            return share / (way.spent + way.length) * self._random.uniform(1, 2)

        return max(ways, key=claim)

    def _offered(
        self, screen: Screen, controls: Sequence[Control], late: bool
    ) -> dict[str, Inputs]:
        ways: dict[str, Inputs] = {}
        if "line" in (screen.inputs or ()):
            ways[_LINES] = partial(typed_lines, self._random, screen.text, late)
            if not _listens(screen, "key"):  # Nothing happens at a prompt until it is answered.
                return ways
        if _listens(screen, "key"):
            named = {(a or b).lower() for a, b in _NAMED_KEY.findall(screen.text)} - {*_QUIT_KEYS}
            kits = {**_KITS, "the keys that the screen names": tuple(sorted(named))}
            kits["keys that may pause or quit"] = (*_QUIT_KEYS, *_ARROWS, "Space") if late else ()
            ways |= {_ROAMING: self._roams} if screen.real_time or screen.canvases else {}
            ways |= {name: partial(self._keys, kit) for name, kit in kits.items() if kit}
        pointed: dict[str, Inputs] = {}
        for number, area in enumerate(self.areas(screen), 1):
            pointed[f"clicks in area {number}"] = partial(self._clicks, area, screen)
            if _listens(screen, "drag"):
                pointed[f"drags in area {number}"] = partial(self._drags, area)
            if number == 1 and _listens(screen, "wheel"):
                pointed["the wheel"] = partial(self._wheels, area)
            if number == 1 and ways:
                pointed["keys and clicks together"] = partial(self._both, area, screen)
        used: dict[str, Inputs] = {}
        if in_view := [control.box for control in controls if self._in_view(control.box)]:
            used["the controls that worked"] = partial(self._controls, in_view)
        # The first tries go to the likeliest of each sort.
        likeliest = dict([*ways.items()][:2]) | dict([*pointed.items()][:2]) | used
        return likeliest | ways | pointed | {_WAITING: partial(self._waits, screen)}

    def areas(self, screen: Screen) -> list[Box]:
        """Where the pointer may matter: canvases first, and large before small."""
        surfaces = [box for box in screen.surfaces if min(box[2:]) >= _MIN_AREA_PX]
        boards = [*self._boards(screen.controls), *surfaces]
        groups = [screen.canvases if _listens(screen, "click") else (), boards]
        if _listens(screen, "click") and not (screen.controls or any(groups)):
            return [(0, 0, *self._size)]
        ranked = (box for group in groups for box in sorted(group, key=self._unlike_a_board))
        return list(dict.fromkeys(ranked))[:_MAX_AREAS]

    def _boards(self, controls: Sequence[Control]) -> Iterator[Box]:
        """Many like controls in view are the cells of a board, and too many to try one by one."""
        alike = defaultdict[object, list[Box]](list)
        for control in controls:
            if self._in_view(control.box) and not (control.covered or control.leaves):
                alike[control.role, control.name, control.box[2:]].append(control.box)
        for cells in alike.values():
            if len(cells) >= _MIN_CELLS:
                xs, ys = zip(*map(middle, cells), strict=True)
                yield min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1

    def _unlike_a_board(self, box: Box) -> tuple[bool, int]:
        return box[2:] == self._size, -box[2] * box[3]

    def _in_view(self, box: Box) -> bool:
        x, y = middle(box)
        return 0 <= x < self._size[0] and 0 <= y < self._size[1]

    def _keys(self, kit: Sequence[str]) -> Iterator[Input]:
        """In spells: quick taps, taps with pauses, or one key held while others are tapped."""
        chance = self._random
        while True:
            spell, held = chance.random(), chance.choice(kit)
            for _ in range(chance.randint(3, 8)):
                key = chance.choice(kit)
                if spell < 0.65:
                    yield Key(key=key)
                elif spell < 0.8:
                    yield from (Key(key=key), Wait(ms=chance.choice((100, 200, 500))))
                else:
                    chord = "+".join(dict.fromkeys((held, key)))
                    yield Key(key=chord, ms=chance.choice((100, 300, 600)))

    def _roams(self) -> Iterator[Input]:
        """Each way in turn, since taps at random go nowhere. Most games go sideways."""
        while True:
            for arrow in self._random.sample(_ARROWS, len(_ARROWS)):
                lengths = (300, 600, 1200) if arrow in _ARROWS[1::2] else (100, 300)
                yield Key(key="Space")
                yield Key(key=f"{arrow}+Space", ms=self._random.choice(lengths))

    def _clicks(self, area: Box, screen: Screen) -> Iterator[Input]:
        while True:
            click, luck = self._click(area), self._random.random()
            if luck < 0.25 and _listens(screen, "right"):
                yield Click(x=click.x, y=click.y, button="right")
            elif luck > 0.85 and _listens(screen, "double"):
                yield Click(x=click.x, y=click.y, count=2)
            else:
                yield click
            if self._random.random() < 0.3:
                yield Wait(ms=self._random.choice((100, 300, 1000)))

    def _drags(self, area: Box) -> Iterator[Input]:
        while True:
            yield from (self._drag(area), Wait(ms=self._random.choice((100, 300, 600))))

    def _wheels(self, area: Box) -> Iterator[Input]:
        while True:
            (x, y), turn = self._point(area), self._random.choice((120, 360))
            yield from (Wheel(x=x, y=y, dy=turn), Wait(ms=100), Wheel(x=x, y=y, dy=-turn))

    def _both(self, area: Box, screen: Screen) -> Iterator[Input]:
        keys, clicks = self._keys((*_ARROWS, *"wasd", "Space")), self._clicks(area, screen)
        while True:
            yield next(keys if self._random.random() < 0.7 else clicks)

    def _controls(self, boxes: Sequence[Box]) -> Iterator[Input]:
        while True:
            x, y = middle(self._random.choice(boxes))
            yield from (Click(x=x, y=y), Wait(ms=self._random.choice((100, 400, 2000))))

    def _waits(self, screen: Screen) -> Iterator[Input]:
        while True:
            yield Wait(ms=1000 if screen.real_time else 5000)

    def _click(self, area: Box) -> Click:
        x, y = self._point(area)
        return Click(x=x, y=y)

    def _drag(self, area: Box) -> Drag:
        """Half of them go right across, as a slash does."""
        (x, y), (to_x, to_y) = self._point(area), self._point(area)
        if self._random.random() < 0.5:
            left, top, width, height = area
            to_x, to_y = 2 * left + width - 1 - x, 2 * top + height - 1 - y
        return Drag(x=x, y=y, to_x=to_x, to_y=to_y, ms=self._random.choice((60, 120, 200)))

    def _point(self, area: Box) -> tuple[int, int]:
        """Half of them lean to the middle, where menus are."""
        left, top, width, height = area
        for _ in range(20):
            share = self._random.choice((self._random.random, self._random.triangular))
            point = left + int(share() * width), top + int(share() * height)
            if not any(holds(box, point) for box in self._avoided):
                break
        return point


def holds(box: Box, point: tuple[int, int]) -> bool:
    return 0 <= point[0] - box[0] <= box[2] and 0 <= point[1] - box[1] <= box[3]


def _listens(screen: Screen, kind: str) -> bool:
    return screen.inputs is None or kind in screen.inputs


def _cost(part: Input, game_ms_cost: float) -> float:
    ms = getattr(part, "ms", None) or 40
    moves = {Wait: 0, Key: 0, Drag: 1 + ms // 20}.get(type(part), 1)
    return _KEY_COST + moves * _MOVE_COST + ms * game_ms_cost
