"""From what the user asked for to a plan. Everything that can be checked first is checked here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from runtally.drivers.builds import Target, resolve_target
from runtally.drivers.controllers import DEFAULT_PERSONA, PERSONAS, read_script
from runtally.drivers.models import Endpoint, parse_model
from runtally.drivers.play._options import Options, Settings
from runtally.drivers.web import find_browser
from runtally.journal import BadInput
from runtally.journal.events import Action, RequirementsChecked
from runtally.projections.costs import Rates

T = TypeVar("T")

DEFAULT_STEPS = 60
DEFAULT_MINUTES = 30.0
DEFAULT_PARALLEL = 2


@dataclass(frozen=True)
class RunSpec:
    """One run of the plan. It has an `endpoint`, or a `script`, or else it is the explorer's."""

    controller: str
    persona: str
    description: str
    seed: int
    steps: int | None
    requirements: RequirementsChecked
    endpoint: Endpoint | None = None
    script: tuple[Action, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    target: Target
    specs: tuple[RunSpec, ...]
    rates: Rates
    browser: str | None = None
    brief: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_minutes: float = DEFAULT_MINUTES
    max_usd: Decimal | None = None
    max_total_usd: Decimal | None = None
    parallel: int = DEFAULT_PARALLEL
    offline: bool = False
    record_video: bool = False
    hold_clock: bool = False
    simulated: bool = False


def make_plan(target: str, setting: Settings) -> Plan:
    options, config = setting.options, setting.config
    resolved = resolve_target(target)
    steps = _limit("steps", options.steps, config.steps)
    personas = _personas(options.personas, PERSONAS | config.personas)
    specs = []
    for controller in _controllers(options):
        endpoint = setting.endpoint(controller) if ":" in controller else None
        script = read_script(Path(options.script or "")) if controller == "script" else None
        limit = steps or DEFAULT_STEPS if script is None else options.steps
        needs = setting.requirements(endpoint)
        specs += [
            RunSpec(controller, name, description, options.seed + n, limit, needs, endpoint, script)
            for n, (name, description) in enumerate(personas.items())
        ]
    return Plan(
        target=resolved,
        specs=tuple(specs),
        rates=setting.rates,
        browser=find_browser(setting.environ),
        brief=options.brief or config.brief,
        variables={name: setting.environ.get(name, "") for name in config.variables},
        max_minutes=_limit("max_minutes", options.max_minutes, config.max_minutes)
        or DEFAULT_MINUTES,
        max_usd=setting.max_usd,
        max_total_usd=setting.max_total_usd,
        parallel=_limit("parallel", options.parallel, config.parallel) or DEFAULT_PARALLEL,
        offline=options.offline,
        record_video=options.record_video,
        hold_clock=options.hold_clock,
    )


def _controllers(options: Options) -> list[str]:
    if options.model and options.script:
        raise BadInput("Give --model or --script, not both.")
    for spec in (options.model, None if options.compare == "explorer" else options.compare):
        if spec is not None:
            parse_model(spec)
    first = options.model or ("script" if options.script else "explorer")
    if options.compare == first:
        raise BadInput("--compare needs a different controller: explorer, or another model.")
    names = [first, options.compare] if options.compare else [first]
    for flag in ("base_url", "service_tier", "no_tools"):
        if getattr(options, flag) and not any(":" in name for name in names):
            raise BadInput(f"--{flag.replace('_', '-')} is for a model. Name one with --model.")
    if options.base_url and len({name.partition(":")[0] for name in names if ":" in name}) > 1:
        raise BadInput("One --base-url cannot serve two vendors. Set each in its own variable.")
    return names


def _personas(names: Sequence[str], known: Mapping[str, str]) -> dict[str, str]:
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in known:
            nearest = ", ".join(get_close_matches(name, known, 8, cutoff=0))
            raise BadInput(f"There is no persona {name!r}. Choose from {nearest}.")
    return {name: known[name] for name in names or [DEFAULT_PERSONA]}


def _limit(name: str, flag: T | None, configured: T | None) -> T | None:
    value = configured if flag is None else flag
    if isinstance(value, int | float) and not value > 0:
        raise BadInput(f"--{name.replace('_', '-')} must be more than zero.")
    return value
