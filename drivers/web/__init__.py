"""A web game in Chromium: serving it, seeing it, acting on it and keeping it on its build."""

from runtally.drivers.web._driver import WebDriver, find_browser
from runtally.drivers.web._sandbox import SANDBOX
