"""Games that run in a terminal."""

from runtally.drivers.terminal._driver import TerminalDriver
