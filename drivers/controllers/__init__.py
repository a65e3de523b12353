"""The kinds of player: the explorer, a script, a model and a command-line agent."""

from runtally.drivers.controllers._controller import (
    DEFAULT_PERSONA,
    MAX_SAID_CHARS,
    PERSONAS,
    Briefing,
    Controller,
    ControllerKind,
    ControllerOptions,
    ControllerSettings,
    Decision,
    Stop,
    Turn,
)
from runtally.drivers.controllers._kinds import CONTROLLER_KINDS, controller_named, controllers_for
from runtally.drivers.controllers._model import ModelKind
from runtally.drivers.controllers._prompts import untrusted
from runtally.drivers.controllers._script import ScriptKind, read_script
