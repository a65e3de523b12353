"""What the drivers of games outside the browser share: the process, its errors and the step."""

from runtally.drivers.native._driver import NativeDriver, find_program
from runtally.drivers.native._game import Aim, NativeGame
from runtally.drivers.native._keys import chord
from runtally.drivers.native._program import Program, environment, helper, running
