import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from fakes.sites import Reply, Site
from runtally.drivers.builds import resolve_target
from runtally.drivers.games import GameContext
from runtally.drivers.web import WebDriver
from runtally.journal import Refused, RuntallyError, WriteFailed
from runtally.journal.events import (
    ActionEnded,
    Click,
    Navigate,
    NoteAdded,
    ResourceAcquired,
    ResourceReleased,
    Setup,
    VideoRecorded,
    Wait,
)

RUNNER = """
import asyncio, os, sys
from runtally.drivers.games import GameContext
from runtally.drivers.web import WebDriver
from runtally.drivers.builds import resolve_target
from runtally.journal import Journal
from runtally.journal.events import Wait

async def play(journal):
    async with journal.async_writer("runs/a") as writer:
        context = GameContext(journal, writer.append, os.environ)
        async with WebDriver().open(resolve_target(sys.argv[1]), context) as game:
            print("playing", flush=True)
            while True:
                await game.act(Wait(ms=10_000))
try:
    asyncio.run(play(Journal(sys.argv[2])))
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def game(tmp_path):
    def write(html):
        (tmp_path / "game").mkdir()
        (tmp_path / "game/index.html").write_text(html)
        return tmp_path / "game"

    return write


def receipts(journal):
    return [event for event in journal.read("runs/a") if isinstance(event, ResourceAcquired)]


def processes_in(folder):
    everyone = psutil.process_iter(["cmdline"])
    return [process for process in everyone if folder in " ".join(process.info["cmdline"] or [])]


def assert_all_released(journal):
    released = [e.resource_id for e in journal.read("runs/a") if isinstance(e, ResourceReleased)]
    assert released == [receipt.resource_id for receipt in reversed(receipts(journal))]
    folder = receipts(journal)[0].path
    assert not os.path.exists(folder)
    assert not processes_in(f"{folder}/profile")


def test_no_browser_is_a_refusal(playing, game, monkeypatch):
    monkeypatch.setenv("RUNTALLY_BROWSER", "no-such-browser")
    with pytest.raises(Refused, match="RUNTALLY_BROWSER"), playing(game("Hello")):
        pass


def test_a_browser_that_does_not_start(playing, game, journal, monkeypatch):
    monkeypatch.setenv("RUNTALLY_BROWSER", "false")
    with pytest.raises(RuntallyError) as raised, playing(game("Hello")):
        pass
    assert raised.value.code == "browser_failed"
    assert_all_released(journal)


def test_a_first_load_that_fails(playing, journal):
    with (
        Site({"/": Reply("", 404)}) as site,
        pytest.raises(RuntallyError, match="status 404"),
        playing(site.url),
    ):
        pass
    assert_all_released(journal)


def test_a_held_clock_runs_only_in_actions_and_the_run_is_recorded(playing, game, journal):
    html = """<p id=p></p><img src=gone.png>
    <button onclick="setTimeout(() => { throw Error('Late') })">Go</button>
    <script>let n = 0; setInterval(() => p.textContent = `tick ${++n}`, 20)</script>"""
    with playing(game(html), record_video=True) as player:

        def ticks():
            return int(re.search(r"tick (\d+)", player.observe().text)[1])

        before = ticks()
        time.sleep(0.2)
        assert ticks() == before
        player.act(Wait(ms=200))
        after = ticks()
        time.sleep(0.2)
        assert ticks() == after > before
        player.act(Click(target="Go"))
        assert player.act(Navigate(url=player.observe().url)).again == Navigate(url="/index.html")
    assert player.notes() == [
        ("network", "minor", "A request for /gone.png got status 404."),
        ("broken_image", "minor", "The image /gone.png is broken."),
        ("exception", "major", "Uncaught Error: Late (at /index.html:2)"),
    ]
    (recorded,) = player.events(VideoRecorded)
    assert b"ftyp" in journal.evidence_path(recorded.video).read_bytes()[:16]
    assert_all_released(journal)


@pytest.mark.parametrize("code", ["crash", "browser_closed"])
def test_the_action_ends_before_play_does(playing, game, journal, monkeypatch, code):
    monkeypatch.setenv("SOME_NEW_PROVIDER_KEY", "hush")
    with playing(game("Hello"), setup=Setup()) as player:
        browser = psutil.Process(receipts(journal)[1].pid)
        assert b"hush" not in Path(f"/proc/{browser.pid}/environ").read_bytes()
        family = browser.children(recursive=True)
        tabs = [process for process in family if "=renderer" in " ".join(process.cmdline())]

        async def act_and_kill():
            acting = asyncio.create_task(player.game.act(1, Wait(ms=10_000)))
            await asyncio.sleep(0.1)
            for process in tabs if code == "crash" else [browser]:
                process.kill()
            return await acting

        assert player.run(act_and_kill()).fault == code
        with pytest.raises(RuntallyError) as raised:
            player.observe()
    assert raised.value.code == player.events(ActionEnded)[0].fault == code
    assert [note[:2] for note in player.notes()] == [("page", "blocker")] * (code == "crash")
    assert_all_released(journal)


def test_a_listeners_failed_append_is_raised_by_the_next_call(game, journal):
    async def append(event):
        if isinstance(event, NoteAdded):
            raise WriteFailed("The disk is full.")
        return event

    async def play():
        target = resolve_target(str(game("Hello<script>console.error('x')</script>")))
        async with WebDriver().open(target, GameContext(journal, append, os.environ)) as opened:
            with pytest.raises(WriteFailed):
                await opened.observe()

    with pytest.raises(WriteFailed):  # and closing does not hide it
        asyncio.run(play())


def test_ctrl_c_leaves_nothing_and_prints_nothing(game, journal):
    with tempfile.TemporaryDirectory(dir="/tmp") as temp:
        runner = subprocess.Popen(
            [sys.executable, "-c", RUNNER, game("Hello"), journal.root],
            env={**os.environ, "TMPDIR": temp},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert runner.stdout.readline() == b"playing\n"
        assert os.listdir(temp) == [receipts(journal)[0].resource_id]
        os.killpg(runner.pid, signal.SIGINT)
        assert runner.communicate() == (b"", b"")
        assert os.listdir(temp) == []
    assert_all_released(journal)


def test_a_server_that_goes_down_is_a_blocker(playing):
    page = """<button onclick="new WebSocket(`ws://${location.host}/`)">Socket</button>
        <button onclick="fetch('/move').catch(() => {})">Move</button>"""
    with ExitStack() as server:
        site = server.enter_context(Site({"/": page}))
        with playing(site.url, offline=True) as player:
            server.close()
            player.act(Click(target="Socket"))
            player.wait_until(player.notes)
            player.act(Click(target="Move"))
            assert player.notes() == [
                ("page", "blocker", "The game's server went down during play.")
            ]
            known = player.observe().functions
            player.act(Navigate(url="/"))
            assert player.observe().functions == known  # Chromium's error page is not the game.


def test_another_name_for_loopback_that_never_answered_is_no_server_that_went_down(playing):
    page = "<button onclick='fetch(`http://[::1]:${location.port}/`).catch(() => {})'>Ask</button>"
    with Site({"/": page}) as site, ExitStack() as stack, playing(site.url) as player:
        try:
            unheard = stack.enter_context(socket.socket(socket.AF_INET6))
            unheard.bind(("::1", urlsplit(site.url).port))
        except OSError:
            pytest.skip("There is no IPv6 loopback.")
        player.act(Click(target="Ask"))
        player.wait_until(player.notes)
        assert [note[:2] for note in player.notes()] == [("network", "minor")]
