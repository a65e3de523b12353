"""A web game in Chromium: serving it, seeing it, acting on it and keeping it on its build."""

from runtally.drivers.web._browser import find_browser
from runtally.drivers.web._game import open_game
from runtally.drivers.web._receipts import is_gone, release
