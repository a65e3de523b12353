import json
import os
import re
import socket
from pathlib import Path

import psutil
import pytest
from PIL import Image

from fakes.hosts import until
from fakes.programs import Played, key, needs, needs_offline, python, typing
from runtally.drivers.games import Fault, GameContext
from runtally.drivers.native import _driver, _game, chord
from runtally.drivers.terminal._emulator import Emulator
from runtally.journal import Refused
from runtally.journal.events import ActionStarted, NoteAdded, ScreenObserved
from runtally.projections.play import steps
from runtally.projections.replay._descriptions import describe_step

CAVE = python(Path(__file__).with_name("cave.py"))


@pytest.fixture
def played(journal):
    return lambda *given, **options: Played(journal, *given, driver="terminal", **options)


@needs("2048", "2048")
def test_the_explorer_scores_in_2048(played, journal):
    run = played("2048", steps=3)
    assert max(int(points) for points in re.findall(r"(\d+) pts", "\n".join(run.texts))) > 0
    assert run.findings == []
    with Image.open(journal.root / "evidence" / run.screens[-1].frame) as frame:
        assert frame.size == (1280, 720)
        assert len(frame.getcolors(10_000)) > 3


@needs("ninvaders", "ninvaders")
def test_a_curses_game_takes_keys_and_stands_still_between_them(played):
    held = []

    def watch(_, event):
        if isinstance(event, ScreenObserved):
            [game] = (p for p in psutil.Process().children(True) if p.name() == "ninvaders")
            held.append(until(lambda: game.status() == psutil.STATUS_STOPPED))

    run = played("ninvaders", key("Space"), key("ArrowRight", ms=400), on_event=watch)
    assert held == [True] * 3
    assert "Press SPACE" in run.texts[0]
    before, after = (text.splitlines()[-2].index("/-^-\\") for text in run.texts[1:])
    assert after > before
    assert run.findings == []


def test_a_burst_is_cut_at_the_time_limit(played, monkeypatch):
    monkeypatch.setattr(GameContext, "burst_deadline", lambda _: 0)
    run = played(
        CAVE, {"kind": "burst", "inputs": "a b wait/9000"}, {"kind": "navigate", "url": "/"}
    )
    assert (run.texts[1][-3:], run.ended[0].again.inputs) == ("> a", "a")
    assert describe_step(steps(run.events)[1])[1] == "press a: Time ran out after 1 of its inputs."
    assert [step.words for step in steps(run.events)[1:]] == ["press a", "restart the game"]


def test_a_game_that_would_notice_a_stop_runs_on(played):
    handles = "import os, signal; signal.signal(signal.SIGCONT, lambda *_: os.abort())"
    run = played(python("-c", f"{handles}; input('Name?'); input('Age?')"), typing("Ada"))
    assert (run.findings, run.texts[-1].split()[-1]) == ([], "Age?")
    assert "runs on between actions" in run.of(NoteAdded)[0].text


def test_lines_passwords_and_a_game_that_ends_and_starts_again(played):
    environ = {**os.environ, "ACME_API_KEY": "hush-hush-hush-hush", "ANYTHING": "hush"}
    lines = map(typing, ("héllo\n", "settings", "password", "sesame", "leave"))
    rest = {"kind": "expect", "text": "goodbye"}, typing("lose"), {"kind": "click", "x": 1, "y": 1}
    run = played(CAVE, *lines, *rest, environ=environ)
    assert run.texts[1].endswith("> héllo\nYou cannot héllo\n>")
    assert run.texts[2].endswith("\nhushed\n>")
    assert run.of(ActionStarted)[3].action.text == "[redacted]"
    assert "6 letters\n> leave\nGoodbye\n(The program has ended." in run.texts[5]
    assert "Goodbye" not in run.texts[7]
    assert [step.fault for step in run.ended] == [None] * 7 + ["invalid"]
    assert run.findings == [("minor", "The game exited with status 1.")]


def test_the_explorer_types_what_a_prompt_offers_and_finds_the_traceback(played, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    run = played(CAVE, steps=4)
    [found] = run.report.findings
    assert (found.severity, found.title) == ("blocker", "KeyError: 'gold' (at cave.py:13)")
    assert found.stack[0].code == 'print({}["gold"])'
    assert run.run.code == "crash"


@pytest.mark.parametrize(
    ("lines", "code", "title"),
    [
        (["fall"], "crash", "The game crashed (SIGABRT)."),
        (["spin"], "hang", "The game stopped responding for more than 1 seconds."),
        (["sleep", "wake"], "hang", "The game stopped responding for more than 1 seconds."),
    ],
)
def test_a_crash_and_a_hang_are_findings(played, monkeypatch, lines, code, title):
    monkeypatch.setattr(_game, "HANG_S", 1)
    run = played(CAVE, *map(typing, lines))
    assert (run.run.code, run.ended[-1].fault, run.findings) == (code, code, [("blocker", title)])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        # With a folder on PATH that it may not read, the shell says "Permission denied".
        ("no-such-game --easy", r"status 127 at once.*no-such-game: .*(not found|denied)"),
        ("echo No save file; exit 3", r"status 3 at once\. Its last words: No save file$"),
        ("sleep 600", r"printed nothing in 1 seconds"),
    ],
)
def test_a_game_that_does_not_start_ends_in_a_reason(played, monkeypatch, command, words):
    monkeypatch.setattr(_game, "START_S", 1 if "sleep" in command else 20)
    run = played(command).run
    assert (run.ended, run.code) == ("error", "did_not_start")
    assert re.search(words, run.detail)


@needs_offline
def test_offline_cuts_the_game_off(played):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = typing(f"call {server.getsockname()[1]}")
        assert "answered" in played(CAVE, call).texts[-1]
        assert "refused" in played(CAVE, call, offline=True).texts[-1]


def test_offline_is_refused_where_the_game_cannot_be_cut_off(played, monkeypatch, tmp_path):
    monkeypatch.setattr(_driver, "can_go_offline", lambda: False)
    with pytest.raises(Refused, match="--offline needs Linux"):
        played(f"touch {tmp_path}/ran", offline=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("printed", "rows"),
    [
        ("ab\x1b[3b", ["abbbb"]),
        ("\x1b(0lqk\x1b(Bq", ["┌─┐q"]),
        ("a\r\nb\r\nc\x1b[S", ["b", "c"]),
        ("a\r\nb\x1b[T", ["", "a", "b"]),
        ("a\x1b[?1049hmenu\x1b[?1049lb", ["ab"]),
        ("\x1b[>4;2m\x1b[?4m\x1b[4:3m\x1b[2 q\x1bP+q544e\x1b\\a\x1b]0;title\x1b\\", ["a"]),
        ("日本a", ["日本a"]),
    ],
)
def test_what_xterm_shows_however_the_output_is_cut(printed, rows):
    for pieces in ([printed], printed):
        screen = Emulator(10, 3, print)
        for piece in pieces:
            screen.feed(piece)
        assert screen.rows() == [*rows, "", ""][:3], json.dumps(pieces)


def test_what_keys_send():
    screen = Emulator(10, 3, print)
    keys = {"up": "\x1b[A", "Control+c": "\x03", "Shift+a": "A", "Alt+x": "\x1bx", "a+Space": "a "}
    keys |= {"F5": "\x1b[15~", "Shift+Tab": "\x1b[Z", "ctrl+ArrowLeft": "\x1b[1;5D", "+": "+"}
    assert {name: screen.typed(chord(name)) for name in keys} == keys
    screen.feed("\x1b[?1h")
    assert screen.typed(["ArrowUp"]) == "\x1bOA"
    with pytest.raises(Fault, match='"Jump" is not a key'):
        chord("a+Jump")
