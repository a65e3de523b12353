"""Run economics: the view of a tally. Every total says what it leaves out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal

from msgspec import Struct

from runtally.projections.admissions import HostedCharges, hosted_charges
from runtally.projections.costs._dispatches import CLASSES
from runtally.projections.costs._tally import StageOutput, Sums, Tally, TallyRow, Unmeasured
from runtally.projections.fold import CAUSES
from runtally.projections.money import Cost
from runtally.projections.providers import vendor_of

Rows = list[tuple[TallyRow, Sums]]

NOT_RECORDED = "not-recorded"
TOKEN_CLASSES = ("input", "cache_read", "cache_write", "output")
BYTES_PER_TOKEN = 4
GROUPINGS: dict[str, Callable[[TallyRow], str]] = {
    "model": lambda row: row.model,
    "stage": lambda row: row.stage or NOT_RECORDED,
    "day": lambda row: row.day.isoformat(),
    "run": lambda row: row.stream.removeprefix("runs/"),
    "billing": lambda row: f"{row.engine} | {row.billing or NOT_RECORDED} | {row.model}",
}


class Totals(Struct, frozen=True):
    dispatches: dict[str, int]
    tokens: dict[str, int]
    web_searches: int
    tokens_complete: bool
    cost: Cost


class Group(Totals, frozen=True):
    key: str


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


def economics(
    tally: Tally, *, by: str = "model", first_day: date = date.min, last_day: date = date.max
) -> Economics:
    hosts = tally.hosts_streams
    rows = [
        (row, sums)
        for row, sums in tally.rows.items()
        if row.stream not in hosts
        if first_day <= row.day <= last_day
    ]
    omissions = {omission: lines for omission, lines in tally.omissions.items() if lines > 0}
    partial = {omission.stream for omission in omissions}
    left_out = dict.fromkeys(CAUSES, 0)
    for omission, lines in omissions.items():
        left_out[omission.cause] += lines
    groups = [
        Group(*_totals(members, whole=all(row.stream not in partial for row, _ in members)), key)
        for key, members in sorted(_grouped(rows, GROUPINGS[by]).items())
    ]
    unmeasured = [
        item
        for item in tally.unmeasured.values()
        if first_day <= item.at.date() <= last_day and item.stream not in hosts
    ]
    hosted = (charge for charge in tally.hosted.values() if first_day <= charge.day <= last_day)
    return Economics(
        *_totals(rows, whole=not partial),
        retry_waste=Totals(*_totals([(r, s) for r, s in rows if r.wasted], whole=not partial)),
        billing=_composition(rows, whole=not partial),
        models=_models(rows),
        unmeasured=sorted(unmeasured, key=lambda u: (u.at, u.stream, u.dispatch_id)),
        unpriced=_unpriced(rows),
        left_out=left_out,
        rates=sorted({row.source for row, _ in rows if row.priced} - {""}),
        reported_usd=sum((sums.reported_usd for _, sums in rows), Decimal(0)) or None,
        yields=_yields(rows, tally.landings.values()),
        by=by,
        groups=groups,
        hosted=hosted_charges(hosted, whole=not any(s.startswith("admissions/") for s in partial)),
    )


def cost(rows: Rows, *, whole: bool = True) -> Cost:
    """`whole` is False when lines that may have held dispatches are missing."""
    usd, priced, exact = Decimal(0), False, whole
    for row, sums in rows:
        if row.kind in ("rejected", "code_side"):
            continue
        if row.kind != "unmeasured" and row.priced:
            usd += sums.usd
            priced = True
        exact = exact and row.kind == "measured" and row.priced
    if exact:
        return Cost(usd, "complete")
    if priced or (not whole and all(row.kind in ("rejected", "code_side") for row, _ in rows)):
        return Cost(usd, "lower_bound")
    return Cost(None, "unknown")


def _totals(rows: Rows, *, whole: bool) -> tuple[dict[str, int], dict[str, int], int, bool, Cost]:
    classes: dict[str, int] = dict.fromkeys(CLASSES, 0)
    for row, sums in rows:
        classes[row.kind] += sums.dispatches
    return (
        {"total": sum(classes.values()), **classes},
        {name: sum(getattr(sums, name) for _, sums in rows) for name in TOKEN_CLASSES},
        sum(sums.web_searches for _, sums in rows),
        whole and bool(rows) and not classes["unmeasured"],
        cost(rows, whole=whole),
    )


def _grouped(rows: Rows, key: Callable[[TallyRow], str]) -> dict[str, Rows]:
    groups: dict[str, Rows] = defaultdict(list)
    for row, sums in rows:
        groups[key(row)].append((row, sums))
    return groups


def _composition(rows: Rows, *, whole: bool) -> Composition:
    called = [(row, sums) for row, sums in rows if row.kind != "code_side"]
    engines = {row.engine for row, _ in called}
    vendors = sorted({vendor for engine in engines if (vendor := vendor_of(engine))})
    unknown = sorted(engine for engine in engines if not vendor_of(engine))
    modes = sorted({row.billing or NOT_RECORDED for row, _ in called})
    payers = _grouped(called, lambda r: r.engine if r.engine == "simulated" else r.billing or "")
    subscription, simulated = payers.pop("subscription", []), payers.pop("simulated", [])
    return Composition(
        vendors=vendors,
        unknown_engines=unknown,
        modes=modes,
        mixed_vendors=len(vendors) > 1 or (None if unknown else False),
        mixed_modes=len(modes) > 1,
        per_token=cost([item for members in payers.values() for item in members], whole=whole),
        subscription_list_value=cost(subscription, whole=whole),
        simulated=cost(simulated, whole=whole),
    )


def _models(rows: Rows) -> list[ModelUse]:
    uses: Counter[tuple[str, str]] = Counter()
    for row, sums in rows:
        if row.kind in ("measured", "streamed"):
            uses[row.requested_model or "", row.model] += sums.dispatches
    return [ModelUse(asked or None, served, n) for (asked, served), n in sorted(uses.items())]


def _unpriced(rows: Rows) -> list[Unpriced]:
    reasons: Counter[tuple[str, str]] = Counter()
    for row, sums in rows:
        if not row.priced:
            reasons[row.model, row.source] += sums.unpriced
    return [Unpriced(model, reason, n) for (model, reason), n in sorted(reasons.items())]


def _yields(rows: Rows, landings: Iterable[StageOutput]) -> list[Yield]:
    stages = _grouped(rows, lambda row: f"{row.stream} {row.stage or ''}") if landings else {}
    yields = []
    for landing in sorted(landings):
        if members := stages.get(f"{landing.stream} {landing.stage}"):
            output = sum(sums.output for _, sums in members)
            unwritten = sum(sums.output for row, sums in members if row.wrote_nothing)
            reason = None if output else "no output tokens were measured"
            reason = reason if landing.landed else "no attempt wrote anything"
            share = None if reason else landing.size / (output * BYTES_PER_TOKEN)
            run = landing.stream.removeprefix("runs/")
            yields.append(Yield(run, landing.stage, output, unwritten, share, reason))
    return yields
