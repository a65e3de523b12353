"""A reconciliation in words, the same in the terminal and on the page."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

from runtally.projections.audit._reconciliation import GapTotals, ReconciledLine, Reconciliation

# For each verdict, a short label and what it means.
VERDICTS = {
    "match": ("match", "Within the statement's rounding."),
    "unmeasured": ("unmeasured", "A call that day returned no usage, and may have been billed."),
    "streamed": ("cut stream", "A stream was cut, so the journal has only a floor."),
    "rate": ("other rate", "The tokens agree and the money does not. Try --rates."),
    "midnight": ("midnight", "A call near midnight may be billed on the other day."),
    "unpriced": ("no rate", "The journal has usage that it cannot price. Pass --rates."),
    "not_journalled": ("no record", "Billed, and the journal has nothing of it."),
    "not_billed": ("not billed", "Journalled, and the statement has nothing of it."),
    "unexplained": ("none found", "Nothing in the journal points to a cause."),
    "credit": ("credit", "A credit, which no dispatch accounts for."),
    "tax": ("tax", "Tax, which no dispatch accounts for."),
    "adjustment": ("adjustment", "An adjustment, which no dispatch accounts for."),
    "purchase": ("purchase", "A purchase, which no dispatch accounts for."),
}


def line_words(line: ReconciledLine) -> str:
    """Which line of its day this is."""
    if request := line.request_id:
        return request if len(request) <= 19 else f"...{request[-12:]}"
    model = line.model and line.model.removeprefix("claude-")
    return " ".join(filter(None, (model, line.token_type))) or "all usage"


def places_for(gaps: Iterable[Decimal | None]) -> int:
    """The decimals at which each gap shows: cents, unless one would round to nothing."""
    smallest = min((abs(gap) for gap in gaps if gap), default=Decimal(1))
    steps = {2: "0.005", 4: "0.0001", 6: "0.000001"}
    return next((places for places, least in steps.items() if smallest >= Decimal(least)), 8)


def places_for_days(view: Reconciliation) -> int:
    """Totals of a dollar or more are in cents, however small one line's gap is."""
    if any(usd and abs(usd) >= 1 for usd in (view.billed_usd, view.journal_usd)):
        return 2
    return places_for(line.gap_usd for line in view.lines if line.verdict != "match")


def figure(usd: Decimal | None, places: int) -> str:
    """An amount for a column of dollars. What is unknown is not shown as zero."""
    if usd is None:
        return "?"
    rounded = usd.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    return f"{rounded or abs(rounded):,f}"


def figures_of(of: ReconciledLine | GapTotals) -> tuple[Decimal | None, ...]:
    """Billed, journalled, gap and unexplained. A floor of nothing is unknown, and not zero."""
    unknown = isinstance(of, ReconciledLine) and "unmeasured" in of.causes and not of.journal_usd
    return of.billed_usd, None if unknown else of.journal_usd, of.gap_usd, of.unexplained_usd
