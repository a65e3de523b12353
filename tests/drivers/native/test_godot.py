import json
import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from fakes.cli import runtally
from fakes.hosts import COUNTER, Client, Served, pack
from fakes.programs import Played, needs, typing
from runtally.drivers.native import _game
from runtally.drivers.native._program import can_go_offline
from runtally.drivers.play import Options, Settings
from runtally.journal import Refused
from runtally.journal.events import ActionStarted, NoteAdded, ScreenObserved
from runtally.tools.views.sarif import sarif_json

pytestmark = [needs("godot3", "godot3"), needs("Xvfb", "xvfb")]
FAULT = "Invalid call. Nonexistent function 'pop_back' in base 'Nil'. (at res://shop.gd:26)"


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(Path(__file__).with_name("shop"), tmp_path / "shop")


@pytest.fixture
def played(journal, shop):
    options = {"viewport": "400x300", "offline": can_go_offline()}
    return lambda *actions, **more: Played(journal, shop, *actions, **options | more)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_explorer_finds_a_script_error_that_is_present_and_then_gone(played, journal, shop):
    before = contents(shop)
    run = played(steps=3)
    assert contents(shop) == before
    assert run.findings == [("major", FAULT), ("minor", 'Clicking "Help" does nothing')]
    # The game's 200x100 is stretched, between black bars.
    assert '- button "Sell" [ref=e2] [box=140,50,120,40]\n' in run.texts[0]
    assert re.search(r'state "Shop": \{"letters":0,.*text "Sold"', run.texts[-1], re.DOTALL)
    fault = run.report.findings[0]
    assert (fault.stack[0].function, fault.stack[0].code) == ("_sell", "basket.pop_back()")

    result = json.loads(sarif_json(run.report, shop, compared=False))["runs"][0]["results"]
    places = [each["locations"][0]["physicalLocation"]["artifactLocation"] for each in result]
    assert [Path(place["uri"]).name for place in places] == ["shop.gd", "project.godot"]

    def reproduced():
        done = runtally("reproduce", fault.id, shop, "--json", journal=journal)
        assert done.returncode in (0, 1), done.stdout
        return json.loads(done.stdout)

    present = reproduced()
    edit(shop / "shop.gd", "var basket", "var basket = []")
    assert (present["result"], reproduced()["result"]) == ("present", "gone")
    # The same seed gives the same luck in spite of randomize(), and the same clock.
    again = [e.text for e in journal.read(f"runs/{present['run_id']}") if hasattr(e, "frame")]
    assert again[0] == run.texts[0]


def test_assets_are_imported_and_a_dialog_covers_what_is_under_it(played, journal, shop):
    Image.new("RGB", (8, 8), "red").save(shop / "coin.png")
    shows = """var coin = Sprite.new()
	coin.texture = load("res://coin.png")
	coin.position = Vector2(190, 90)
	add_child(coin)
	$Password.show()
	OS.window_fullscreen = true
	var dialog = AcceptDialog.new()
	add_child(dialog)
	dialog.popup(Rect2(0, 30, 100, 60))"""
    edit(shop / "shop.gd", "gold -= 1", shows)
    before, buy = contents(shop), {"kind": "click", "target": "Buy"}
    run = played(buy, {"kind": "click", "target": "OK"}, typing("é", target="Password"))
    assert (contents(shop), run.findings) == (before, [])
    assert ['"Sell" [covered]' in text for text in run.texts] == [False, True, False, False]
    assert '"letters":1' in run.texts[-1]
    assert run.of(ActionStarted)[-1].action.text == "[redacted]"
    with Image.open(journal.root / "evidence" / run.screens[-1].frame) as frame:
        assert frame.getpixel((380, 230)) == (255, 0, 0)


def test_slow_drawing_is_no_hang_and_an_endless_loop_is(played, shop, monkeypatch):
    monkeypatch.setattr(_game, "HANG_S", 2)
    slow = 'yield(VisualServer, "frame_pre_draw")\n\tOS.delay_msec(2500)'
    edit(shop / "shop.gd", "gold -= 1", slow)
    edit(shop / "shop.gd", "basket.pop_back()", "while true: gold += 1")
    run = played(*({"kind": "click", "target": name} for name in ("Buy", "Sell")))
    assert [step.fault for step in run.ended] == [None, "hang"]
    assert run.findings == [("blocker", "The game stopped responding for more than 2 seconds.")]


def test_a_version_whose_tree_cannot_be_read_is_played_from_pictures(played, tmp_path):
    (godot := tmp_path / "godot").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo 3.1.2.stable || exec godot3 "$@"\n'
    )
    godot.chmod(0o700)
    sell = {"kind": "click", "x": 200, "y": 70}
    fails = {"kind": "expect", "text": "pop_back", "ms": 10_000}
    run = played(sell, fails, environ={**os.environ, "RUNTALLY_GODOT": str(godot)})
    assert "Godot 3.1 cannot be read, so play is from pictures" in run.of(NoteAdded)[0].text
    assert (re.findall("button|FPS", run.texts[0]), run.findings) == ([], [("major", FAULT)])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("shop.tscn", "lost.tscn", r"at once\. .*Failed loading scene: res://lost\.tscn"),
        ('"GLES2"', '"GLES2', r"project\.godot cannot be read\. .*res://project\.godot at line"),
    ],
)
def test_a_project_that_does_not_load_ends_in_its_own_words(played, shop, old, new, words):
    edit(shop / "project.godot", old, new)
    run = played().run
    assert (run.ended, run.code) == ("error", "did_not_start")
    assert re.search(words, run.detail)


def test_the_godot_that_a_project_needs_is_named(played, shop):
    with pytest.raises(Refused, match=r"needs Godot 3 .* install the package godot3"):
        played(environ={**os.environ, "RUNTALLY_GODOT": "true"})
    edit(shop / "project.godot", "config_version=4", "config_version=5")
    with pytest.raises(Refused, match="needs Godot 4"):
        played(environ={**os.environ, "RUNTALLY_GODOT": "godot3"})


def test_a_project_beside_its_web_export_is_played_as_the_export(journal, shop):
    (shop / "index.html").touch()
    targets = shop, shop / "project.godot"
    drivers = [Settings(Options(), journal, {}).driver(str(target)) for target in targets]
    assert [driver.info.noun for driver in drivers] == ["web game", "Godot game"]


def test_a_host_never_runs_an_uploaded_project(shop, tmp_path):
    (godot := tmp_path / "godot").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran; echo 3.2.3.stable")
    godot.chmod(0o700)
    project = {path.name: path.read_text() for path in shop.iterdir()}
    with Served(tmp_path / "host", env={"RUNTALLY_GODOT": str(godot)}) as host:
        host.fund("shop", 1000)
        client = Client(tmp_path / "client", host, "shop")
        assert client("build", "upload", pack(tmp_path / "bare.zip", project), "--yes").code != 0
        client.upload({**project, "index.html": COUNTER})
        assert client("hosted", "run", "--steps", 1, "--yes", "--wait").code == 0
    [stream] = host.journal.streams("runs/")
    seen = [event.text for event in host.journal.read(stream) if isinstance(event, ScreenObserved)]
    assert 'button "More"' in seen[0]
    assert not (tmp_path / "ran").exists()
