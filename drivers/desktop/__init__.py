"""Games that open an X11 window."""

from runtally.drivers.desktop._aiming import at_point, within
from runtally.drivers.desktop._driver import DesktopDriver
from runtally.drivers.desktop._game import DesktopGame
