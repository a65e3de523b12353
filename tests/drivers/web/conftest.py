import asyncio
import os
from contextlib import AsyncExitStack, contextmanager
from itertools import count

import pytest

from fakes.sites import Site
from runtally.drivers.builds import resolve_target
from runtally.drivers.games import GameContext
from runtally.drivers.play import JournalledGame
from runtally.drivers.web import WebDriver
from runtally.journal import Journal
from runtally.journal.events import Navigate, NoteAdded, Setup, Wait


class Player:
    """A real game and a real journal, driven without `await`."""

    def __init__(self, run, journal):
        self.run = run
        self.journal = journal
        self.steps = count(1)
        self.game = self.site = None
        self._forgotten = 0

    def act(self, action):
        return self.run(self.game.act(next(self.steps), action))

    def observe(self):
        return self.run(self.game.observe(0))

    def show(self, html):
        """Go to a new page of the game, and forget the events so far."""
        path = f"/page{next(self.steps)}"
        self.site.pages[path] = html
        self._forgotten = len(list(self.journal.read("runs/a")))
        assert self.act(Navigate(url=path)).fault is None
        return self.observe()

    def events(self, kind=object):
        events = list(self.journal.read("runs/a"))[self._forgotten :]
        return [event for event in events if isinstance(event, kind)]

    def notes(self):
        return [(note.source, note.severity, note.text) for note in self.events(NoteAdded)]

    def wait_until(self, done):
        for _ in range(100):
            if done():
                return
            self.act(Wait(ms=100))
        pytest.fail("It never happened.")


@contextmanager
def _playing(folder, target, **options):
    with asyncio.Runner() as runner:
        player, stack = Player(runner.run, Journal(folder)), AsyncExitStack()
        try:
            writer = runner.run(stack.enter_async_context(player.journal.async_writer("runs/a")))
            options.setdefault("setup", Setup(seed=0))
            context = GameContext(player.journal, writer.append, os.environ, **options)
            opening = WebDriver().open(resolve_target(str(target)), context)
            game = runner.run(stack.enter_async_context(opening))
            player.game = JournalledGame(game, player.journal, writer.append, {})
            yield player
        finally:
            runner.run(stack.aclose())


@pytest.fixture
def playing(tmp_path):
    """Opens a game in a browser of its own."""
    return lambda target, **options: _playing(tmp_path / "journal", target, **options)


@pytest.fixture(scope="module")
def player_options():
    """Pictures cost more than anything else, so they are small and few unless a module says so."""
    return {"setup": Setup(seed=0, width=640, height=480), "needs_images": False}


@pytest.fixture(scope="module")
def player(tmp_path_factory, player_options):
    """One browser for a whole module."""
    with (
        Site({"/": "<h1>Start</h1>"}) as site,
        _playing(tmp_path_factory.mktemp("journal"), site.url, **player_options) as player,
    ):
        player.site = site
        yield player


@pytest.fixture(scope="module")
def used_ports():
    return set()


@pytest.fixture
def other(used_ports):
    """On a port that is new to `player`, which notes each host only once."""
    while True:
        with Site({"/": "<h1>Elsewhere</h1>"}) as site:
            if site.port not in used_ports:
                used_ports.add(site.port)
                yield site
                return
