"""A reconciliation as a page to print."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from runtally.drivers.audit import Contents
from runtally.journal.events import StreamHead
from runtally.projections import audit
from runtally.tools.pages._page import Site, render, round_ticks
from runtally.tools.views.reconciliation import FLOOR_LEGEND, chargeback_rows, summary

MAX_LINES = 5000
_MOST_LABELS = 7  # as many as fit a phone


@dataclass(frozen=True)
class Bars:
    """Heights are in percent, and None where the amount is unknown."""

    day: audit.DayTotals
    billed: float | None
    journalled: float | None
    labelled: bool


@dataclass(frozen=True)
class Examined:
    """Which journal was read, how far, and when."""

    journal: str
    heads: Sequence[StreamHead]
    at: datetime


@dataclass(frozen=True)
class Packed:
    """The close whose pack the page is in."""

    close: audit.Close
    contents: Contents


def reconcile_page(
    view: audit.Reconciliation,
    *,
    every_line: bool,
    examined: Examined | None = None,
    site: Site | None = None,
    packed: Packed | None = None,
) -> str:
    gaps = [line for line in view.lines if line.verdict != "match"]
    listed = view.lines if every_line else gaps
    amounts = [usd for day in view.days for usd in (day.billed_usd, day.journal_usd) if usd]
    charted = view.billed_usd is not None and max(amounts, default=0) > 0
    ticks = round_ticks(max(amounts)) if charted else []

    def height(usd: Decimal | None) -> float | None:
        return None if usd is None else round(max(float(usd / ticks[-1] * 100), 0), 2)

    def journalled(day: audit.DayTotals) -> float | None:
        return height(day.journal_usd) if day.journal_usd or day.basis == "complete" else None

    every = -(-len(view.days) // _MOST_LABELS)
    return render(
        "reconcile",
        site,
        view=view,
        examined=examined,
        packed=packed,
        summary=[(str(label), str(value)) for label, value in summary(view)],
        lines=listed[:MAX_LINES],
        shares=chargeback_rows(view.chargeback) if view.chargeback else [],
        left_off=max(len(listed) - MAX_LINES, 0),
        every_line=every_line,
        ticks=[(tick, height(tick)) for tick in ticks],
        bars=[
            Bars(day, height(day.billed_usd), journalled(day), number % every == 0)
            for number, day in enumerate(view.days if charted else ())
        ],
        verdicts=audit.VERDICTS,
        floor_legend=FLOOR_LEGEND,
        line_places=audit.places_for(line.gap_usd for line in gaps),
        day_places=audit.places_for_days(view),
        figure_texts=audit.figure_texts,
        line_words=audit.line_words,
        usage_words=audit.usage_words,
        adds_up=audit.adds_up,
    )
