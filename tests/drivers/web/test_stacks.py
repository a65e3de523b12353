"""Stacks through source maps. `bundle/` is two TypeScript files, as esbuild 0.28 built them."""

import base64
import json
from itertools import count
from pathlib import Path

import pytest

from fakes.sites import Reply, Site, script
from runtally.journal.events import Click, NoteAdded, StackFrame

CODE, _, COMMENT = (
    Path(__file__).with_name("bundle").joinpath("game.js").read_text().partition("\n")
)
MAP = json.loads(Path(__file__).with_name("bundle").joinpath("game.js.map").read_text())
SOURCE = [
    StackFrame(file="/src/shop.ts", line=6, column=22, code="return stock[name].price;"),
    StackFrame(
        file="/src/main.ts",
        line=4,
        column=32,
        code='document.title = `It costs ${priceOf("shield")}`;',
    ),
]
_folders = count()


@pytest.fixture
def thrown(player):
    def press(game, source_map=None):
        folder = f"/build{next(_folders)}"
        player.site.pages[f"{folder}/game.js"] = game
        if source_map:
            player.site.pages[f"{folder}/game.js.map"] = Reply(source_map)
        player.show(f"<button>Buy</button><script src='{folder}/game.js?v=1'></script>")
        player.act(Click(target="Buy"))
        [note] = player.events(NoteAdded)
        return note

    return press


def places(note):
    return [(frame.file[-12:], frame.line, frame.column, frame.code) for frame in note.stack]


INLINE = base64.b64encode(json.dumps(MAP).encode()).decode()
INDEX = {"version": 3, "sections": [{"offset": {"line": 1, "column": 2}, "map": MAP}]}
WEBPACK = MAP | {"sources": [f"webpack://game/./src/{name}.ts" for name in ("shop", "main")]}


@pytest.mark.parametrize(
    ("game", "source_map"),
    [
        (script(f"{CODE}\n{COMMENT}"), json.dumps(MAP)),
        (script(f"{CODE}\r\n{COMMENT.strip()}\r\n"), f"\ufeff)]}}'\n{json.dumps(WEBPACK)}"),
        (script(f"{CODE}\n//# sourceMappingURL=data:application/json;base64,{INLINE}"), None),
        (script(f"\n;;{CODE}\n{COMMENT}"), json.dumps(INDEX)),
        (Reply(CODE, headers={"SourceMap": "game.js.map"}), json.dumps(MAP)),
    ],
    ids=["file", "webpack", "inline", "index", "header"],
)
def test_an_error_is_placed_in_the_original_source(thrown, game, source_map):
    note = thrown(game, source_map)
    assert places(note) == [(f.file, f.line, f.column, f.code) for f in SOURCE]
    assert note.text.endswith("/src/shop.ts:6)")


def test_a_source_that_the_map_leaves_out_is_read_from_the_build(thrown, player):
    player.site.pages["/src/shop.ts"] = Reply(MAP["sourcesContent"][0])
    note = thrown(script(f"{CODE}\n{COMMENT}"), json.dumps(MAP | {"sourcesContent": None}))
    assert [frame.code for frame in note.stack] == [SOURCE[0].code, None]


@pytest.mark.parametrize(
    "source_map",
    [
        None,
        "<!doctype html>",
        json.dumps(MAP | {"mappings": "!"}),
        json.dumps(MAP | {"sources": []}),
    ],
)
def test_a_map_that_is_missing_or_wrong_leaves_the_bundles_own_places(thrown, source_map):
    note = thrown(script(f"{CODE}\n{COMMENT}"), source_map)
    assert [(Path(frame.file).name, frame.line) for frame in note.stack] == [("game.js", 1)] * 2


def test_a_map_on_another_site_is_not_asked_for(thrown, other):
    note = thrown(script(f"{CODE}\n//# sourceMappingURL={other.url}/game.js.map"))
    assert (Path(note.stack[0].file).name, other.requests) == ("game.js", [])


def test_a_blocked_tracker_does_not_hide_the_games_own_missing_name(playing, other):
    page = f"""<script src="{other.url}/analytics.js?id=1"></script>
    <button onclick="ga('send')">Share</button><button onclick="localSav()">Save</button>"""
    with Site({"/": page}) as site, playing(site.url, offline=True) as player:
        player.act(Click(target="Share"))
        player.act(Click(target="Save"))
    assert [note[:2] for note in player.notes()] == [("driver", None), ("exception", "major")]
