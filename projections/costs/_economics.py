"""Run economics: the view of a tally. Every total says what it leaves out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar

from msgspec import Struct

from runtally.journal import ADMISSIONS, RUNS
from runtally.journal.events import ArchivedCalls
from runtally.projections.admissions import HostedCharges, hosted_charges
from runtally.projections.costs._dispatches import CLASSES
from runtally.projections.costs._ledger import (
    Rows,
    StageOutput,
    Tally,
    TallyRow,
    Unmeasured,
    cost_of_rows,
)
from runtally.projections.costs._prices import Rates
from runtally.projections.costs._units import TOKEN_CLASSES
from runtally.projections.labels import BY_LABEL, label_in
from runtally.projections.money import Cost
from runtally.projections.providers import SIMULATED, vendor_of

K = TypeVar("K")

NOT_RECORDED = "not-recorded"
BYTES_PER_TOKEN = 4
GROUPINGS: dict[str, Callable[[TallyRow], str]] = {
    "model": lambda row: row.model,
    "provider": lambda row: vendor_of(row.engine) or row.engine,
    "stage": lambda row: row.stage or NOT_RECORDED,
    "day": lambda row: row.day.isoformat(),
    "run": lambda row: RUNS.id_of(row.stream),
    "billing": lambda row: f"{row.engine} | {row.billing or NOT_RECORDED} | {row.model}",
}


def grouping(by: str) -> Callable[[TallyRow], str]:
    """One of `GROUPINGS`, or `label:NAME`. Raises ValueError for anything else."""
    if by in GROUPINGS:
        return GROUPINGS[by]
    if not by.startswith(BY_LABEL):
        raise ValueError(f"{by!r} is not one of {', '.join(GROUPINGS)} and {BY_LABEL}NAME.")
    name = label_in(by)
    return lambda row: dict(row.labels).get(name, NOT_RECORDED)


class Totals(Struct, frozen=True):
    dispatches: dict[str, int]
    tokens: dict[str, int]
    web_searches: int
    tokens_complete: bool
    cost: Cost


class Group(Totals, frozen=True):
    """`parts` has a value for each grouping, and `key` joins them."""

    key: str
    parts: tuple[str, ...]


class Composition(Struct, frozen=True):
    """Who bills, and how. `mixed_vendors` is None where an unknown engine leaves it open."""

    vendors: list[str]
    unknown_engines: list[str]
    modes: list[str]
    mixed_vendors: bool | None
    mixed_modes: bool
    per_token: Cost
    subscription_list_value: Cost
    simulated: Cost


class ModelUse(Struct, frozen=True):
    requested: str | None
    served: str
    dispatches: int


class Unpriced(Struct, frozen=True):
    model: str
    reason: str
    dispatches: int


class Yield(Struct, frozen=True):
    """How much of an imported stage's output ended up in its file."""

    run: str
    stage: str
    output_tokens: int
    wrote_nothing_tokens: int
    landed_share: float | None
    reason: str | None


class Economics(Totals, frozen=True):
    """`left_out` counts damaged, unknown and lost lines. `reported_usd` is providers' own word."""

    retry_waste: Totals
    billing: Composition
    models: list[ModelUse]
    unmeasured: list[Unmeasured]
    unpriced: list[Unpriced]
    left_out: dict[str, int]
    rates: list[str]
    reported_usd: Decimal | None
    yields: list[Yield]
    by: str
    groups: list[Group]
    hosted: HostedCharges | None = None
    warnings: tuple[str, ...] = ()


def economics(
    tally: Tally,
    *,
    by: Sequence[str] = ("model",),
    first_day: date = date.min,
    last_day: date = date.max,
    rates: Rates | None = None,
    archived: Sequence[ArchivedCalls] = (),
) -> Economics:
    """With `rates`, it warns of the user's own that priced nothing on these days.

    A total that would have held `archived` calls is only a floor.
    """
    rows = [(row, sums) for row, sums in tally.rows.items() if first_day <= row.day <= last_day]
    partial, gone = tally.partial, any_archived(archived, first_day, last_day)
    whole = not (partial or gone)

    def lacks_calls(row: TallyRow) -> bool:
        if row.stream in partial or "run" in by:  # A stream is archived whole or not at all.
            return row.stream in partial
        return any_archived(archived, row.day, row.day) if "day" in by else gone

    ways, groups = [grouping(name) for name in by], []
    for parts, members in sorted(_grouped(rows, lambda row: tuple(w(row) for w in ways)).items()):
        totals = _totals(members, whole=not any(lacks_calls(row) for row, _ in members))
        groups.append(Group(**totals, key=" | ".join(parts), parts=parts))
    unused = rates.unused(row.rate_key for row, _ in rows) if rates else ()
    labels = [label_in(way) for way in by if way.startswith(BY_LABEL)]
    absent = [name for name in labels if not any(name in dict(row.labels) for row, _ in rows)]
    hosted = (charge for charge in tally.hosted.values() if first_day <= charge.day <= last_day)
    total = _totals(rows, whole=whole)
    if gone and not total["cost"].usd:  # Calls were made, so this floor of nothing would mislead.
        total["cost"] = Cost(None, "unknown")
    return Economics(
        **total,
        retry_waste=Totals(**_totals([(r, s) for r, s in rows if r.wasted], whole=whole)),
        billing=_composition(rows, whole=whole),
        models=_models(rows),
        unmeasured=[u for u, row in tally.unmeasured_in_order if first_day <= row.day <= last_day],
        unpriced=_unpriced(rows),
        left_out=tally.left_out,
        rates=sorted({row.source for row, _ in rows if row.priced} - {""}),
        reported_usd=sum((sums.reported_usd for _, sums in rows), Decimal(0)) or None,
        yields=_yields(rows, sorted(tally.outputs.values())),
        by=",".join(by),
        groups=groups,
        hosted=hosted_charges(hosted, whole=not any(map(ADMISSIONS.holds, partial))),
        warnings=(*unused, *(f"No call has the label {name}." for name in absent if rows)),
    )


def any_archived(archived: Sequence[ArchivedCalls], first_day: date, last_day: date) -> bool:
    return any(each.first_day <= last_day and first_day <= each.last_day for each in archived)


def _totals(rows: Rows, *, whole: bool) -> dict[str, Any]:
    """The fields of `Totals`. `whole` is False when lines that may hold dispatches are missing."""
    classes: dict[str, int] = dict.fromkeys(CLASSES, 0)
    for row, sums in rows:
        classes[row.kind] += sums.dispatches
    return {
        "dispatches": {"total": sum(classes.values()), **classes},
        "tokens": {name: sum(getattr(sums, name) for _, sums in rows) for name in TOKEN_CLASSES},
        "web_searches": sum(sums.web_searches for _, sums in rows),
        "tokens_complete": whole and bool(rows) and not classes["unmeasured"],
        "cost": cost_of_rows(rows, whole=whole),
    }


def _grouped(rows: Rows, key: Callable[[TallyRow], K]) -> dict[K, Rows]:
    groups: dict[K, Rows] = defaultdict(list)
    for row, sums in rows:
        groups[key(row)].append((row, sums))
    return groups


def _composition(rows: Rows, *, whole: bool) -> Composition:
    called = [(row, sums) for row, sums in rows if row.kind != "code_side"]
    engines = {row.engine for row, _ in called}
    vendors = sorted({vendor for engine in engines if (vendor := vendor_of(engine))})
    unknown = sorted(engine for engine in engines if not vendor_of(engine))
    modes = sorted({row.billing or NOT_RECORDED for row, _ in called})
    payers = _grouped(called, _payer)
    return Composition(
        vendors=vendors,
        unknown_engines=unknown,
        modes=modes,
        mixed_vendors=len(vendors) > 1 or (None if unknown else False),
        mixed_modes=len(modes) > 1,
        per_token=cost_of_rows(payers["per_token"], whole=whole),
        subscription_list_value=cost_of_rows(payers["subscription"], whole=whole),
        simulated=cost_of_rows(payers["simulated"], whole=whole),
    )


def _payer(row: TallyRow) -> str:
    if row.engine == SIMULATED.name:
        return "simulated"
    return "subscription" if row.billing == "subscription" else "per_token"


def _models(rows: Rows) -> list[ModelUse]:
    uses: Counter[tuple[str, str]] = Counter()
    for row, sums in rows:
        if row.kind in ("measured", "streamed"):
            uses[row.requested_model or "", row.model] += sums.dispatches
    return [ModelUse(asked or None, served, n) for (asked, served), n in sorted(uses.items())]


def _unpriced(rows: Rows) -> list[Unpriced]:
    reasons: Counter[tuple[str, str]] = Counter()
    for row, sums in rows:
        if reason := row.caveat if row.priced else row.source:
            reasons[row.model, reason] += sums.unpriced
    return [Unpriced(model, reason, n) for (model, reason), n in sorted(reasons.items())]


def _yields(rows: Rows, outputs: list[StageOutput]) -> list[Yield]:
    stages = _grouped(rows, lambda row: f"{row.stream} {row.stage or ''}") if outputs else {}
    yields = []
    for file in outputs:
        if members := stages.get(f"{file.stream} {file.stage}"):
            output = sum(sums.output for _, sums in members)
            unwritten = sum(sums.output for row, sums in members if row.wrote_nothing)
            share = reason = None
            if not file.written:
                reason = "no attempt wrote anything"
            elif not output:
                reason = "no output tokens were measured"
            else:
                share = file.size / (output * BYTES_PER_TOKEN)
            run = RUNS.id_of(file.stream)
            yields.append(Yield(run, file.stage, output, unwritten, share, reason))
    return yields
