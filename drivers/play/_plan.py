"""From what the user asked for to a checked plan, and the most that the plan could cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, TypeVar

from msgspec import Struct

from runtally.drivers import controllers
from runtally.drivers.games import GameDriver
from runtally.drivers.play._casting import casting, script_personas
from runtally.drivers.play._options import Options, Settings
from runtally.journal import BadInput
from runtally.journal.events import RequirementsChecked, Setup
from runtally.projections.costs import Rates
from runtally.projections.play import Part, requirements

T = TypeVar("T")

DEFAULT_STEPS = 60
DEFAULT_MINUTES = 30.0
DEFAULT_PARALLEL = 2


@dataclass(frozen=True)
class RunSpec:
    """One run of the plan. In a shared world, its `part` says when it arrives and what follows."""

    kind: controllers.ControllerKind
    persona: str
    briefing: controllers.Briefing
    requirements: RequirementsChecked
    setup: Setup = field(default_factory=Setup)
    part: Part = ()


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`subject` is the game's name, and `target` is what its driver needs to open it."""

    driver: GameDriver
    subject: str
    target: Any
    options: Options
    specs: tuple[RunSpec, ...]
    rates: Rates
    environ: Mapping[str, str] = field(repr=False)
    max_minutes: float = DEFAULT_MINUTES
    max_usd: Decimal | None = None
    max_total_usd: Decimal | None = None
    parallel: int = DEFAULT_PARALLEL
    simulated: bool = False
    confirm_seconds: float | None = None
    reproduces: str | None = None
    quiet_s: float = 0  # How long a shared world that is replayed went on after its last move.


def make_plan(target: str, settings: Settings, driver: GameDriver | None = None) -> Plan:
    """With `driver`, no other is asked whether it claims the target."""
    options, config = settings.options, settings.config
    driver = driver or settings.driver(target)
    subject, resolved = driver.resolve(target)
    if options.device != "desktop" and not driver.has_touch:
        raise BadInput(f"--device {options.device} is for web games. Set a size with --viewport.")
    steps = _limit("steps", options.steps, config.steps) or DEFAULT_STEPS
    minutes = _limit("max_minutes", options.max_minutes, config.max_minutes)
    if options.confirm_seconds is not None and not options.confirm_seconds >= 0:
        raise BadInput("--confirm-seconds must be zero or more.")
    kinds = controllers.controllers_for(settings.for_controllers)
    cast = script_personas(kinds)
    known = dict.fromkeys(cast, "") | controllers.PERSONAS | config.personas
    personas = _personas(options.personas or cast, known)
    specs = []
    for kind in kinds:
        checked = settings.requirements(kind, driver=driver, resolved=resolved)
        by_time = kind.fills_its_time and minutes and not config.steps
        for seed, (name, description) in enumerate(personas.items(), options.seed):
            setup = settings.setup(seed)
            briefing = controllers.Briefing(
                game=driver.info.opened_with(setup),
                persona=description,
                steps=options.steps or (None if by_time else kind.step_limit(steps)),
                seed=seed,
                brief=options.brief or config.brief,
                variables=tuple(dict.fromkeys(config.variables)),
            )
            specs.append(RunSpec(kind, name, briefing, checked, setup))
    return Plan(
        driver=driver,
        subject=subject,
        target=resolved,
        options=options,
        specs=_sharing(specs, options) if options.shared_world else tuple(specs),
        rates=settings.rates,
        environ=settings.environ,
        max_minutes=minutes or DEFAULT_MINUTES,
        max_usd=settings.max_usd,
        max_total_usd=settings.max_total_usd,
        parallel=_limit("parallel", options.parallel, config.parallel) or DEFAULT_PARALLEL,
        confirm_seconds=options.confirm_seconds,
    )


def _sharing(specs: Sequence[RunSpec], options: Options) -> tuple[RunSpec, ...]:
    names, parts = casting([(spec.kind, spec.persona) for spec in specs], options.parallel)
    return tuple(
        replace(
            spec,
            kind=spec.kind.with_part(part),
            briefing=replace(spec.briefing, players=names, player=player),
            part=part,
        )
        for player, (spec, part) in enumerate(zip(specs, parts, strict=True))
    )


def _personas(names: Sequence[str], known: Mapping[str, str]) -> dict[str, str]:
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in known:
            nearest = ", ".join(get_close_matches(name, known, 8, cutoff=0))
            raise BadInput(f"There is no persona {name!r}. Choose from {nearest}.")
    return {name: known[name] for name in names or [controllers.DEFAULT_PERSONA]}


def _limit(name: str, flag: T | None, configured: T | None) -> T | None:
    value = configured if flag is None else flag
    if isinstance(value, int | float) and not value > 0:
        raise BadInput(f"--{name.replace('_', '-')} must be more than zero.")
    return value


class PlannedRun(Struct, frozen=True):
    """`worst_case_usd` is None for a model with no price."""

    controller: str
    persona: str
    steps: int | None
    worst_case_usd: Decimal | None
    missing: list[str]


class Estimate(Struct, frozen=True):
    target: str
    runs: list[PlannedRun]
    max_usd: Decimal | None
    max_total_usd: Decimal | None
    worst_case_usd: Decimal | None


def estimate(plan: Plan) -> Estimate:
    runs = [_planned(spec, plan.max_usd) for spec in plan.specs]
    known = [run.worst_case_usd for run in runs if run.worst_case_usd is not None]
    total = sum(known, Decimal(0)) if len(known) == len(runs) else None
    worst = _capped(total, plan.max_total_usd)
    return Estimate(plan.subject, runs, plan.max_usd, plan.max_total_usd, worst)


def _planned(spec: RunSpec, cap: Decimal | None) -> PlannedRun:
    rows = requirements(spec.requirements).rows
    return PlannedRun(
        controller=spec.kind.name,
        persona=spec.persona,
        steps=spec.kind.planned_steps(spec.briefing.steps),
        worst_case_usd=_capped(spec.kind.worst_case(spec.briefing), cap),
        missing=[row.name for row in rows if row.blocking and not row.present],
    )


def _capped(usd: Decimal | None, cap: Decimal | None) -> Decimal | None:
    return usd if usd is None or cap is None else min(usd, cap)
