"""Cumulative cost, call by call, as points in a box of 100 by 100 with y growing upwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from math import ceil

from runtally.projections.replay import TimelineEntry

MOST_MEASURED_MARKS = 80


@dataclass(frozen=True)
class ChartPoint:
    moment: TimelineEntry
    kind: str
    x: float
    y: float


@dataclass(frozen=True)
class CostChart:
    """`known` is the floor. `booked` adds what calls of unknown cost were projected at."""

    known: str
    booked: str | None
    marks: list[ChartPoint]
    ticks: list[tuple[Decimal, float]]
    cap: float | None


def cost_chart(timeline: Iterable[TimelineEntry], max_usd: Decimal | None) -> CostChart | None:
    calls = [m for m in timeline if m.kind in ("measured", "streamed", "unmeasured")]
    known, booked = [Decimal(0)], [Decimal(0)]
    for call in calls:
        usd = call.usd or Decimal(0)
        known.append(known[-1] + usd)
        booked.append(
            booked[-1] + (usd if call.kind == "measured" else max(usd, call.projected_usd or 0))
        )
    if not calls or not (highest := max(booked[-1], max_usd or booked[0])):
        return None
    ticks = round_ticks(highest)

    def y(usd: Decimal) -> float:
        return round(float(usd / ticks[-1] * 100), 2)

    def x(number: float) -> float:
        return round(number / (len(calls) + 0.5) * 100, 2)

    def line(sums: list[Decimal]) -> str:
        return "M0 0" + "".join(f"H{x(n)}V{y(usd)}" for n, usd in enumerate(sums)) + "H100"

    kinds = ("unpriced" if c.usd is None and c.kind == "measured" else c.kind or "" for c in calls)
    marks = [
        ChartPoint(call, kind, x(n), y(known[n]))
        for n, (call, kind) in enumerate(zip(calls, kinds, strict=True), 1)
        if kind != "measured" or len(calls) <= MOST_MEASURED_MARKS
    ]
    return CostChart(
        line(known),
        line(booked) if booked != known else None,
        marks,
        [(tick, y(tick)) for tick in ticks],
        None if max_usd is None else y(max_usd),
    )


def round_ticks(highest: Decimal) -> list[Decimal]:
    """From zero to `highest` or just past it, in at most five round steps."""
    unit = Decimal(1).scaleb(highest.adjusted() - 1)
    step = next(unit * size for size in (2, 5, 10, 20, 50) if unit * size * 5 >= highest)
    return [step * n for n in range(ceil(highest / step) + 1)]
