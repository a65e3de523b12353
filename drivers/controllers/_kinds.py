"""The registry of kinds of player, and choosing among them."""

from dataclasses import fields

from runtally.drivers.controllers._agent import AgentKind
from runtally.drivers.controllers._controller import ControllerKind, ControllerSettings
from runtally.drivers.controllers._explorer import ExplorerKind
from runtally.drivers.controllers._model import ModelKind
from runtally.drivers.controllers._script import ScriptKind
from runtally.drivers.models import ModelOptions
from runtally.journal import BadInput

# The first to claim a name plays. The model is last, since it claims every name that is left.
CONTROLLER_KINDS: list[type[ControllerKind]] = [ExplorerKind, ScriptKind, AgentKind, ModelKind]


def controller_named(name: str, settings: ControllerSettings) -> ControllerKind:
    return next(filter(None, (kind.claim(name, settings) for kind in CONTROLLER_KINDS)))


def controllers_for(settings: ControllerSettings) -> list[ControllerKind]:
    """The player that the options name, and the one to compare it with, if any."""
    options = settings.options
    if options.model and options.script:
        raise BadInput("Give --model or --script, not both.")
    first = options.model
    if first is None:
        first = "script" if options.script else "explorer"
    if options.compare == first:
        raise BadInput("--compare needs a different controller: explorer, or another model.")
    names = [first] if options.compare is None else [first, options.compare]
    kinds = [controller_named(name, settings) for name in names]
    for flag in (each.name for each in fields(ModelOptions)):
        if getattr(options, flag) and not any(kind.calls_model for kind in kinds):
            raise BadInput(f"--{flag.replace('_', '-')} is for a model. Name one with --model.")
    several = len({kind.provider.vendor for kind in kinds if kind.provider}) > 1
    if options.base_url and several:
        raise BadInput("One --base-url cannot serve two vendors. Set each in its own variable.")
    if options.engine and several:
        raise BadInput("One --engine cannot name two vendors. Play each by itself.")
    return kinds
