"""The explorer does no I/O, so its games here are tables: screen -> button -> next screen."""

import asyncio

import pytest

from runtally.drivers.controllers._controller import Stop, Turn
from runtally.drivers.controllers._explorer import Explorer
from runtally.drivers.games import Control, Screen
from runtally.journal.events import ActionEnded, Click, Key, Navigate, Type

SEEDS = range(25)
CASTLE = {
    "title": {"Play": "hall", "Options": "options", "Credits": "credits", "Forum": None},
    "options": {"Sound": None, "Language": None, "Back": "title"},
    "credits": {"Thanks": None, "Back": "title"},
    "hall": {"Shop": "shop", "Cellar": "cellar", "Tower": "tower", "Lever": None},
    "shop": {"Sword": None, "Shield": None, "Back": "hall"},
    "cellar": {"Dig": "vault", "Back": "hall"},
    "vault": {"Chest": None, "Back": "cellar"},
    "tower": {"Jump": "end", "Bell": None, "Back": "hall"},
    "end": {},
}


class Rooms:
    def __init__(self, rooms):
        self.rooms = rooms
        self.room = self.first = next(iter(rooms))
        self.clicked = set()

    def screen(self):
        controls = tuple(Control(n, "button", n, (0, 0, 9, 9)) for n in self.rooms[self.room])
        return Screen("http://game.test/", "", self.room, controls, self.room)

    def act(self, action):
        if isinstance(action, Click) and action.ref:
            self.clicked.add((self.room, action.ref))
            self.room = self.rooms[self.room][action.ref] or self.room
        elif isinstance(action, Navigate):
            self.room = self.first


class Still:
    """One screen, which only the actions that `works` accepts can change."""

    def __init__(self, works=lambda action: False, controls=(), canvases=()):
        self.works, self.controls, self.canvases = works, controls, canvases
        self.score = 0

    def screen(self):
        return Screen(
            "http://game.test/", "", "", self.controls, str(self.score), None, self.canvases
        )

    def act(self, action):
        self.score += self.works(action)


def play(game, seed, steps):
    """The decisions, and a letter for each action: c where it changed something."""

    async def loop():
        explorer, last, decisions, changes = Explorer(seed, (1280, 720)), None, [], ""
        for step in range(steps):
            screen = game.screen()
            decisions.append(await explorer.decide(Turn(screen, last)))
            if isinstance(decisions[-1].move, Stop):
                break
            game.act(decisions[-1].move)
            last = ActionEnded(step=step, changed=game.screen() != screen)
            changes += "c" if last.changed else "."
        return decisions, changes

    return asyncio.run(loop())


@pytest.mark.parametrize("seed", SEEDS)
def test_it_reaches_every_control_without_getting_stuck(seed):
    game = Rooms(CASTLE)
    _, changes = play(game, seed, 60)
    wanted = {(room, name) for room, names in CASTLE.items() for name in names if name != "Back"}
    assert wanted <= game.clicked
    assert "." * 12 not in changes


def test_a_seed_decides_the_run():
    assert play(Rooms(CASTLE), 1, 40) == play(Rooms(CASTLE), 1, 40) != play(Rooms(CASTLE), 2, 40)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_favours_the_keys_that_work(seed):
    links = tuple(Control(f"e{n}", "link", name, (0, 0, 9, 9)) for n, name in enumerate("ABCDE"))
    game = Still(lambda action: isinstance(action, Key) and "Arrow" in action.key, links)
    assert play(game, seed, 60)[1].count("c") >= 30


def test_it_clicks_within_a_canvas():
    game = Still(lambda action: isinstance(action, Click), canvases=((100, 200, 300, 100),))
    clicks = [d.move for d in play(game, 0, 60)[0] if isinstance(d.move, Click)]
    assert len(set(clicks)) > 9
    assert all(100 <= click.x < 400 and 200 <= click.y < 300 for click in clicks)


def test_fields_come_first_and_disabled_controls_never():
    controls = (
        Control("under", "button", "Under", (0, 0, 9, 9), covered=True),
        Control("start", "button", "Start", (0, 0, 9, 9)),
        Control("off", "button", "Off", (0, 0, 9, 9), disabled=True),
        Control("name", "textbox", "Name", (0, 0, 9, 9)),
    )
    moves = [decision.move for decision in play(Still(controls=controls), 0, 60)[0]]
    aimed = [move for move in moves if isinstance(move, Click | Type)]
    assert aimed == [Type(ref="name", text="Ada"), Click(ref="start"), Click(ref="under")]


def test_it_stops_only_when_nothing_is_left():
    decisions, _ = play(Still(), 0, 60)
    assert isinstance(decisions[-1].move, Stop)
    keys = {d.move.key for d in decisions if isinstance(d.move, Key)}
    assert keys >= {"ArrowLeft", "Space", *"wasd"}
    assert len(play(Still(lambda action: action == Key(key="s")), 0, 300)[1]) == 300


def test_its_notes_name_new_screens_and_dead_controls_once():
    notes = [note for decision in play(Rooms(CASTLE), 0, 100)[0] for note in decision.notes]
    texts = [note.text for note in notes]
    assert texts.count('"Lever" did nothing that I could see.') == 1
    assert texts.count('Reached a new screen, with "Thanks", "Back".') == 1
    assert {(note.source, note.severity) for note in notes} == {("controller", None)}
