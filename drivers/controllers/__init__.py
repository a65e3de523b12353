"""The kinds of player: the explorer, a script and a model."""

from runtally.drivers.controllers._controller import Controller, Decision, Stop, Turn
from runtally.drivers.controllers._debrief import debrief, report_prompt
from runtally.drivers.controllers._explorer import Explorer
from runtally.drivers.controllers._model import MEMORY, ModelController, largest_turn, system_prompt
from runtally.drivers.controllers._personas import DEFAULT_PERSONA, PERSONAS
from runtally.drivers.controllers._script import Script, read_script
