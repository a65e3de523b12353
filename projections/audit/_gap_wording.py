"""A reconciliation in words, the same in the terminal and on the page."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal

from runtally.projections.audit._matching import NOT_USAGE
from runtally.projections.audit._reconciliation import GapTotals, ReconciledLine, Reconciliation
from runtally.projections.money import Basis, dollars
from runtally.projections.wording import counted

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


def usage_words(line: ReconciledLine) -> str:
    """What the journal holds of it."""
    if line.token_type in NOT_USAGE:
        return ""
    parts = [counted(line.dispatches, "call") if line.dispatches else "no calls"]
    if line.tokens:
        parts.append(("" if line.tokens_complete else "at least ") + counted(line.tokens, "token"))
    elif not line.tokens_complete:
        parts.append("tokens unknown")
    if line.billed_tokens is not None:
        parts.append(f"against {counted(line.billed_tokens, 'token')} billed")
    return ", ".join(parts)


def rounding_words(view: Reconciliation) -> str | None:
    """Why totals differ by more than their open and explained lines do."""
    usd = sum((x.gap_usd for x in view.lines if x.gap_usd and x.verdict == "match"), Decimal(0))
    if abs(usd) < Decimal("0.0000005"):
        return None
    share = "The gap" if usd == view.gap_usd else f"{dollars(usd)} of the gap"
    return f"{share} is the statement's rounding, on lines that match."


def adds_up(
    rows: Sequence[ReconciledLine | GapTotals], places: int, total: GapTotals | None
) -> bool:
    """Whether the figures, as they are rounded, still add up across and down."""

    def shown(of: ReconciledLine | GapTotals) -> list[Decimal]:
        return [_rounded(usd or Decimal(0), places) for usd in _figures(of)]

    every = [*rows, total] if total else rows
    known = (shown(row) for row in every if None not in _figures(row))
    if any(billed - journalled != gap for billed, journalled, gap, _ in known):
        return False
    return not (total and rows) or [*map(sum, zip(*map(shown, rows), strict=True))] == shown(total)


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
    rounded = _rounded(usd, places)
    return f"{rounded or abs(rounded):,f}"


def _rounded(usd: Decimal, places: int) -> Decimal:
    return usd.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


def journal_figure(usd: Decimal | None, basis: Basis | None, places: int) -> str:
    """A floor ends in +, and a floor of nothing is unknown."""
    if basis != "lower_bound":
        return figure(usd, places)
    return f"{figure(usd, places)}+" if usd else "?"


def figure_texts(of: ReconciledLine | GapTotals, places: int) -> list[str]:
    """Billed, journalled, gap and unexplained."""
    texts = [figure(usd, places) for usd in _figures(of)]
    if isinstance(of, GapTotals):
        texts[1] = journal_figure(of.journal_usd, of.basis, places)
    return texts


def _figures(of: ReconciledLine | GapTotals) -> tuple[Decimal | None, ...]:
    if isinstance(of, GapTotals):
        return of.billed_usd, of.journal_usd, of.gap_usd, of.unexplained_usd
    if of.journal_usd is None and of.billed_usd == 0:  # The gap is all of that unknown amount.
        return of.billed_usd, None, None, Decimal(0) if of.settled else None
    # A floor of nothing is unknown, and not zero.
    unknown = "unmeasured" in of.causes and not of.journal_usd
    return of.billed_usd, None if unknown else of.journal_usd, of.gap_usd, of.unexplained_usd
