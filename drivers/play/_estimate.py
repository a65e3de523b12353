"""What a plan would do, and the most that it could cost."""

from decimal import Decimal

from msgspec import Struct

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
