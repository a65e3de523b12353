import multiprocessing

import pytest

from runtally.journal.events import NoteAdded


@pytest.fixture
def path(journal):
    """The file of the stream notes/game, which holds stream.opened and four notes."""
    with journal.writer("notes/game") as writer:
        writer.extend(NoteAdded(text=text) for text in ("one", "two", "three", "four"))
    return journal.path("notes/game")


@pytest.fixture
def fork():
    """Runs a function in a child process, which does not outlive the test."""
    children = []

    def start(function, *arguments):
        child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
        child.start()
        children[:] = [*(other for other in children if other.is_alive()), child]
        return child

    yield start
    for child in children:
        child.kill()
        child.join()
