"""The explorer does no I/O, so its games here are tables: screen -> button -> next screen."""

import asyncio
from dataclasses import replace

import pytest

from runtally.drivers.controllers._controller import Stop, Turn
from runtally.drivers.controllers._explorer import Explorer
from runtally.drivers.games import Control, Screen
from runtally.journal.events import ActionEnded, Burst, Click, Key, Navigate, Type, Wait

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
    """One screen, which only the inputs that `works` accepts can change."""

    def __init__(self, works=lambda given: False, controls=(), moves=False, **screen):
        self.works, self.controls, self.moves, self.more = works, controls, moves, screen
        self.given = []
        self.score = self.code_run_chars = 0

    def screen(self):
        return Screen("http://game.test/", "", "", self.controls, str(self.score), **self.more)

    def act(self, action):
        given = action.parts() if isinstance(action, Burst) else [action]
        self.given += given
        worked = any(map(self.works, given))
        self.score += worked or self.moves
        self.code_run_chars = 900 if worked else 500


def is_arrow(given):
    return isinstance(given, Key) and "Arrow" in given.key


def play(game, seed, steps):
    """The decisions, and a letter for each action: c where it changed something."""

    async def loop():
        explorer, last, decisions, changes = Explorer(seed, (1280, 720)), None, [], ""
        for step in range(steps):
            screen = game.screen()
            decisions.append(await explorer.decide(Turn(screen, last, progress=step / steps)))
            if isinstance(decisions[-1].move, Stop):
                break
            game.act(decisions[-1].move)
            code_run_chars = getattr(game, "code_run_chars", None)
            last = ActionEnded(
                step=step, changed=game.screen() != screen, code_run_chars=code_run_chars
            )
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


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_it_favours_the_keys_that_work_even_on_a_page_that_moves(seed, moves):
    game = Still(is_arrow, moves=moves, inputs=frozenset({"key"}))
    decisions, _ = play(game, seed, 30)
    assert sum(map(is_arrow, game.given)) > len(game.given) / 2
    assert max(len(d.move.parts()) for d in decisions if isinstance(d.move, Burst)) > 200


@pytest.mark.parametrize(
    ("inputs", "wanted"),
    [
        ({"click"}, {"click"}),
        ({"click", "right", "double"}, {"click", "right", "double"}),
        ({"click", "drag", "wheel"}, {"click", "drag", "wheel"}),
    ],
)
def test_it_gives_a_canvas_the_gestures_that_the_game_listens_for(inputs, wanted):
    game = Still(lambda _: True, canvases=((100, 200, 300, 100),), inputs=frozenset(inputs))
    play(game, 0, 20)
    pointed = [given for given in game.given if hasattr(given, "x")]
    assert {word.partition("@")[0] for word in Burst.of(pointed).inputs.split()} == wanted
    assert all(100 <= given.x < 400 and 200 <= given.y < 300 for given in pointed)


def test_a_canvas_game_has_its_arrow_keys_held_at_once():
    game = Still(canvases=((0, 0, 300, 100),), inputs=frozenset({"key"}))
    play(game, 0, 1)
    assert any("ArrowRight" in given.key and given.ms >= 300 for given in game.given)


def test_many_like_controls_are_played_as_a_board_and_a_sliver_is_not():
    boxes = [(x, y, 30, 30) for x in range(100, 400, 30) for y in range(200, 500, 30)]
    cells = tuple(Control(str(box), "clickable", "", box) for box in boxes)
    sliver = (0, 718, 1280, 2)
    game = Still(lambda _: True, cells, inputs=frozenset({"click"}), surfaces=(sliver,))
    decisions, _ = play(game, 0, 90)
    clicks = [part for d in decisions if "area" in d.why for part in d.move.parts()]
    reached = {((c.x - 100) // 30, (c.y - 200) // 30) for c in clicks if isinstance(c, Click)}
    assert len(reached) > 30
    assert all(0 <= column < 10 and 0 <= row < 10 for column, row in reached)


def test_what_quits_leaves_or_translates_comes_late():
    controls = (
        Control("credits", "link", "By Ada", (0, 0, 9, 9), leaves=True),
        Control("quit", "button", "Quit", (0, 20, 9, 9)),
        Control("tweet", "button", "Share on Twitter", (0, 40, 9, 9)),
        Control("tongue", "combobox", "", (0, 60, 9, 9), options=("简体中文",)),
    )
    decisions, _ = play(Still(is_arrow, controls, inputs=frozenset({"key"})), 0, 50)
    for late in ("credits", "quit", "tweet", "tongue", "Escape"):
        assert next(n for n, d in enumerate(decisions) if late in repr(d.move)) >= 40


def test_it_ends_by_pressing_every_key_on_a_fresh_load():
    moves = [d.move for d in play(Still(is_arrow, inputs=frozenset({"key"})), 0, 30)[0]]
    assert moves.index(Navigate(url="/")) == 27
    assert {"r", "p", "Escape", "ArrowUp"} <= set(moves[28].inputs.split())


def test_play_comes_first_and_namesakes_that_run_nothing_new_come_last():
    names = ["Credits", *["+"] * 9, "Shop", "Play"]
    controls = tuple(Control(f"{n}", "button", name, (0, 0, 9, 9)) for n, name in enumerate(names))
    game, explorer, last = Still(controls=controls, inputs=frozenset()), Explorer(0, (9, 9)), None
    clicked = []
    for step in range(6):
        move = asyncio.run(explorer.decide(Turn(game.screen(), last))).move
        clicked.append(names[int(move.ref)])
        last = ActionEnded(step=step, changed=True, new_code_blocks=0)
    assert clicked == ["Play", "+", "+", "Shop", "Credits", "+"]


def test_a_game_of_buttons_is_given_a_minute_for_its_timers():
    controls = (Control("stoke", "button", "Stoke", (0, 0, 9, 9)),)
    game = Still(lambda given: not isinstance(given, Wait), controls)
    decisions, _ = play(game, 0, 8)
    waits = [d.move for d in decisions if "time pass" in d.why]
    assert sum(part.ms for burst in waits for part in burst.parts()) >= 60_000


def test_a_game_that_goes_well_is_seldom_started_over():
    controls = (Control("new", "button", "New Game", (0, 0, 9, 9)),)
    game = Still(lambda _: True, controls, inputs=frozenset({"key"}))
    play(game, 0, 40)
    assert 1 <= sum(isinstance(given, Click) for given in game.given) <= 3


def test_a_drop_down_is_not_set_again_on_each_new_screen():
    class Translated(Rooms):
        def screen(self):
            plain = super().screen()
            language = Control("language", "combobox", "", (0, 20, 9, 9), options=("Welsh",))
            return replace(plain, controls=(*plain.controls, language), title=str(self.loads))

        def act(self, action):
            self.loads += isinstance(action, Type)
            super().act(action)

    game = Translated({str(n): {f"Door {'x' * n}": str(min(n + 1, 5))} for n in range(6)})
    game.loads = 0
    first_tries = [d.move for d in play(game, 0, 30)[0] if d.why == "Not tried here yet."]
    assert game.room == "5"
    assert sum(isinstance(move, Type) for move in first_tries) == 1


def test_long_play_that_still_finds_new_code_goes_on():
    async def whys():
        game, explorer, last, found = Still(), Explorer(0, (1280, 720)), None, []
        for step in range(40):
            game.score += 1
            found.append((await explorer.decide(Turn(game.screen(), last))).why)
            last = ActionEnded(step=step, changed=True, new_code_blocks=1)
        return found

    played = asyncio.run(whys())
    assert len(set(played[:5])) == 5
    assert len(set(played[-10:])) == 1


def test_a_slow_game_gets_short_bursts_only_when_time_is_short():
    async def longest(seconds_left, elapsed_ms):
        game, explorer, lengths = Still(is_arrow), Explorer(0, (1280, 720)), []
        for step in range(20):
            game.score += 1
            last = ActionEnded(step=step, changed=True, elapsed_ms=elapsed_ms)
            turn = Turn(game.screen(), last, seconds_left=seconds_left)
            lengths.append(len((await explorer.decide(turn)).move.parts()))
        return max(lengths)

    assert asyncio.run(longest(1800, 100)) == asyncio.run(longest(1800, 9000))
    assert asyncio.run(longest(10, 9000)) < asyncio.run(longest(10, 100))


@pytest.mark.parametrize(("last", "dead_ends"), [("A pit", 1), ("You win", 0)])
def test_a_screen_with_no_way_on_is_a_dead_end_unless_it_is_the_ending(last, dead_ends):
    decisions, _ = play(Rooms({"title": {"Jump": last}, last: {}}), 0, 60)
    notes = [note for decision in decisions for note in decision.notes]
    assert [note.source for note in notes].count("dead_end") == dead_ends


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


def test_a_control_under_a_dialog_is_left_alone_though_the_dialogs_never_end():
    controls = (
        Control("under", "button", "Trade", (0, 0, 9, 9), covered=True),
        Control("ok", "button", "OK", (0, 0, 9, 9)),
    )
    moves = [decision.move for decision in play(Still(controls=controls), 0, 60)[0]]
    assert Click(ref="ok") in moves
    assert Click(ref="under") not in moves


def test_it_stops_only_when_nothing_is_left():
    decisions, _ = play(game := Still(), 0, 60)
    assert isinstance(decisions[-1].move, Stop)
    keys = {given.key for given in game.given if isinstance(given, Key)}
    assert keys >= {"ArrowLeft", "Space", *"wasd"}
    assert len(play(Still(lambda action: action == Key(key="s")), 0, 300)[1]) == 300


def test_its_notes_name_new_screens_and_dead_controls_once():
    notes = [note for decision in play(Rooms(CASTLE), 0, 100)[0] for note in decision.notes]
    notes = [note for note in notes if note.source != "dead_end"]
    texts = [note.text for note in notes]
    assert texts.count('"Lever" did nothing that I could see.') == 1
    assert texts.count('Reached a new screen, with "Thanks", "Back".') == 1
    assert {(note.source, note.severity) for note in notes} == {("controller", None)}
