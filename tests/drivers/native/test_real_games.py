"""The explorer in games that run in real time. Each takes a minute or two, so they are opt-in."""

import os
import re

import pytest

from fakes.programs import Played, needs, needs_offline, python

pytestmark = [
    pytest.mark.skipif("RUNTALLY_TEST_GAMES" not in os.environ, reason="set RUNTALLY_TEST_GAMES"),
    pytest.mark.timeout(300),
    needs_offline,
]
# Its score is only in its picture, so a thread prints it. `print` there can abort Python's exit.
ALIENS = """
import os, threading, time
from pygame.examples import aliens
def tell():
    while not time.sleep(0.2):
        os.write(1, f"Score: {aliens.SCORE}{os.linesep}".encode())
threading.Thread(target=tell, daemon=True).start()
aliens.main()
"""


@pytest.mark.parametrize(
    ("command", "driver", "minutes"),
    [
        pytest.param(
            "ninvaders", "terminal", 2, marks=needs("ninvaders", "ninvaders"), id="ninvaders"
        ),
        pytest.param(python("-c", ALIENS), "desktop", 1, marks=needs("Xvfb", "xvfb"), id="aliens"),
    ],
)
def test_the_explorer_scores(journal, command, driver, minutes):
    run = Played(journal, command, driver=driver, max_minutes=minutes, offline=True)
    assert max(map(int, re.findall(r"Score: (\d+)", "\n".join(run.texts)))) > 0
    assert run.findings == []
