import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from PIL import Image

from fakes.programs import Played, key, needs, python, typing
from runtally.drivers.native import _game
from runtally.drivers.native._program import can_go_offline
from runtally.drivers.play import Options, Settings, reclaim
from runtally.journal.events import NoteAdded, VideoRecorded
from runtally.projections.play import requirements
from runtally.projections.replay._descriptions import describe_event

pytestmark = needs("Xvfb", "xvfb")
WINDOW = Path(__file__).with_name("window.py")


@pytest.fixture
def played(journal):
    options = {"driver": "desktop", "viewport": "400x300", "offline": can_go_offline()}
    return lambda *given, **more: Played(journal, *given, **options | more)


@needs("ffmpeg", "ffmpeg")
def test_keys_gestures_pictures_errors_a_crash_and_the_video(played, journal):
    run = played(
        python(WINDOW),
        *(typing("Hi ж!"), key("Enter"), key("F1")),
        {"kind": "click", "x": 10, "y": 20, "button": "right"},
        {"kind": "swipe", "direction": "up", "x": 50, "y": 250},
        {"kind": "burst", "inputs": "drag@1,1,30,40/60 wheel@5,6,0,120"},
        {"kind": "click", "x": 400, "y": 0},
        key("F2"),
        record_video=True,
    )
    assert run.screens[0].title == "Fenêtre"
    assert "typed Hi ж!" in run.texts[2]
    pressed = re.findall(r"button (.*)", run.texts[-1])
    assert pressed == ["3 at 10 20", "1 at 50 50", "1 at 30 40", "5 at 5 6"]
    assert [step.changed for step in run.ended[2:4]] == [False, True]
    assert [step.fault for step in run.ended[-2:]] == ["invalid", "crash"]
    assert run.findings == [
        ("blocker", "The game crashed (SIGABRT)."),
        ("minor", "ERROR: no such level"),
    ]
    with Image.open(journal.root / "evidence" / run.screens[-1].frame) as frame:
        assert frame.getcolors() == [(400 * 300, (255, 0, 0))]
    video = journal.root / "evidence" / run.of(VideoRecorded)[0].video
    assert f"evidence/{video.name}" in describe_event(run.of(VideoRecorded)[0])[1]
    probe = ["ffprobe", "-v", "error", "-of", "json", "-show_streams"]
    [stream] = json.loads(subprocess.check_output([*probe, video]))["streams"]
    assert (stream["width"], stream["height"]) == (400, 300)
    assert int(stream["nb_frames"]) > 3


def test_a_window_that_is_too_large_opens_a_link_and_stops_answering(played, monkeypatch):
    monkeypatch.setattr(_game, "HANG_S", 1)
    run = played(python(WINDOW, 2000), key("F4"), key("F3"))
    assert "[box=0,0,400,300]" in run.texts[0]
    assert "--viewport 2000x300" in run.of(NoteAdded)[0].text
    assert run.ended[0].changed
    assert "link to http://127.0.0.1:9/credits was not opened" in run.of(NoteAdded)[1].text
    assert run.findings == [("blocker", "The game stopped responding for more than 1 seconds.")]


def test_a_window_fills_the_screen_while_it_asks_to(played):
    run = played(python(WINDOW, 200), key("F11"), key("F12"))
    assert re.findall(r"box=\d+,0,(\d+),300", " ".join(run.texts)) == ["200", "400", "200"]


def test_a_program_that_opens_no_window(played, monkeypatch):
    monkeypatch.setattr(_game, "START_S", 1)
    run = played("echo Loading; sleep 600").run
    assert run.detail.endswith("it opened no window in 1 seconds. Its last words: Loading")


def test_each_missing_package_is_named(journal):
    options = Options(driver="desktop", record_video=True)
    rows = requirements(Settings(options, journal, {"PATH": ""}).requirements(None)).rows
    assert [row.why.split()[-1] for row in rows if not row.present] == ["xvfb.", "ffmpeg."]


def running_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TMPDIR") == folder:
                found.append(process)
    return found


@pytest.mark.parametrize(
    "driver", ["terminal", "desktop", pytest.param("godot", marks=needs("godot3", "godot3"))]
)
def test_after_sigkill_reclaim_leaves_no_process_and_no_display(journal, monkeypatch, driver):
    # An orphan in a session of its own, and with an environment that does not give it away.
    stray = f"(setsid env -i sleep 600 & echo $! >{journal.root}.pid)"
    game = f"{stray}; {python(WINDOW) if driver == 'desktop' else 'echo Hello; cat'}"
    if driver == "godot":
        (godot := journal.root.with_name("godot")).write_text(
            f'#!/bin/sh\n[ "$1" = --version ] || {stray}; godot3 "$@"'
        )
        godot.chmod(0o700)
        monkeypatch.setenv("RUNTALLY_GODOT", str(godot))
        game = WINDOW.with_name("shop")
    command = [Path(sys.executable).with_name("runtally"), "play", game, "--driver", driver]
    with subprocess.Popen([*command, "--journal", journal.root], stderr=subprocess.PIPE) as runner:
        next(line for line in runner.stderr if b"step 1" in line)
        runner.kill()
    [stream] = journal.streams("runs/")
    [folder] = {event.path for event in journal.read(stream) if getattr(event, "path", None)}
    orphan = psutil.Process(int(Path(f"{journal.root}.pid").read_text()))
    servers = [p.cmdline()[1] for p in running_in(folder) if p.name() == "Xvfb"]
    sockets = [Path("/tmp/.X11-unix", name.replace(":", "X")) for name in servers]
    assert [socket.exists() for socket in sockets] == [True] * (driver != "terminal")

    assert all(receipt.released for receipt in reclaim(journal))
    assert not (running_in(folder) or os.path.exists(folder) or any(map(Path.exists, sockets)))
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE
