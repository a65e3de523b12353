"""What a plan would do, and the most that it could cost."""

from decimal import Decimal

from msgspec import Struct

from runtally.drivers.controllers import MEMORY, largest_turn, report_prompt, system_prompt
from runtally.drivers.models import MAX_ATTEMPTS, EndpointRates
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.projections.play import requirements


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
    runs = [
        PlannedRun(
            spec.controller,
            spec.persona,
            spec.steps if spec.script is None else min(len(spec.script), spec.steps or 10**9),
            _capped(_worst_case(plan, spec), plan.max_usd),
            [r.name for r in requirements(spec.requirements).rows if r.blocking and not r.present],
        )
        for spec in plan.specs
    ]
    known = [run.worst_case_usd for run in runs if run.worst_case_usd is not None]
    total = sum(known, Decimal(0)) if len(known) == len(runs) else None
    worst = _capped(total, plan.max_total_usd)
    return Estimate(plan.target.name, runs, plan.max_usd, plan.max_total_usd, worst)


def _worst_case(plan: Plan, spec: RunSpec) -> Decimal | None:
    """Every call as large as it can be, uncached, and tried as often as it can be."""
    if spec.endpoint is None:
        return Decimal(0)
    tariff = EndpointRates(spec.endpoint, plan.rates)
    system = system_prompt(spec.description, plan.brief, plan.variables)
    turn = tariff.projection(largest_turn(system, MEMORY[spec.endpoint.tools]))
    report = tariff.projection(report_prompt(spec.description))
    if turn is None or report is None:
        return None
    return ((spec.steps or 0) * turn + report) * MAX_ATTEMPTS


def _capped(usd: Decimal | None, cap: Decimal | None) -> Decimal | None:
    return usd if usd is None or cap is None else min(usd, cap)
