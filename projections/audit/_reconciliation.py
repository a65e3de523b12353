"""A reconciliation: what was billed, what the journal holds, and what is left unexplained."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal, localcontext
from itertools import groupby

from msgspec import Struct
from msgspec.structs import asdict, replace

from runtally.journal.events import BilledLine, Coverage, Filter, GapExplained, Statement
from runtally.projections.audit._books import Books, LineKey
from runtally.projections.audit._causes import Causes, RequestCount, matches
from runtally.projections.audit._chargeback import Share, chargeback
from runtally.projections.audit._matching import Pair, dispatches_of, pairs
from runtally.projections.audit._scope import FILTERED_LABELS, Scope
from runtally.projections.costs import Rates, Unmeasured, cost_of, cost_of_rows
from runtally.projections.money import Basis, Cost

# OpenAI writes up to 36 decimals, and the usual 28 digits would round their sums.
DIGITS = 80
_TYPE_ORDER = (
    None,
    "input",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "cache_write_12h",
    "output",
)


class Bill(Struct, frozen=True):
    """The statements' side: their lines for the chosen days and rows."""

    statements: tuple[Statement, ...]
    lines: tuple[BilledLine, ...]
    filters: tuple[Filter, ...] = ()

    @property
    def covers(self) -> list[Coverage]:
        return [cover for statement in self.statements for cover in statement.covers]

    def scope(self, label: str | None = None) -> Scope:
        return Scope(self.covers, self.filters, label)


class Explanation(Struct, frozen=True):
    """`applies` is false once the gap is no longer the one that was explained."""

    author: str
    reason: str
    at: datetime
    applies: bool


class ReconciledLine(Struct, frozen=True):
    """A gap is the amount billed, minus the amount in the journal.

    `unexplained_usd` is the size of the gap, unless it is accounted for.
    `reported` says that `journal_usd` is the charge that the provider stated at the time.
    `tokens` are the journal's on this line, and `dispatches` those of its request, or else of its
    day and model. Unless `tokens_complete`, some of them have usage that is not known.
    """

    provider: str
    day: date
    model: str | None
    token_type: str | None
    request_id: str | None
    billed_usd: Decimal | None
    journal_usd: Decimal | None
    gap_usd: Decimal | None
    rounding_usd: Decimal
    billed_tokens: int | None
    journal_tokens: int | None
    gap_tokens: int | None
    reported: bool
    verdict: str
    causes: list[str]
    unexplained_usd: Decimal | None
    explanation: Explanation | None
    dispatches: int
    tokens: int
    tokens_complete: bool

    @property
    def key(self) -> LineKey:
        return LineKey(self.provider, self.day, self.model, self.token_type, self.request_id)

    @property
    def figures(self) -> "ReconciledLine":
        """Without what it says of its calls, which it shares with its model's other lines."""
        return replace(self, dispatches=0, tokens_complete=True)

    @property
    def settled(self) -> bool:
        return self.verdict == "match" or bool(self.explanation and self.explanation.applies)


class GapTotals(Struct, frozen=True):
    """Money is None where it is unknown, as on a statement that gives only tokens.

    `basis` says what `journal_usd` is, in the words of economics.
    """

    billed_usd: Decimal | None
    journal_usd: Decimal | None
    gap_usd: Decimal | None
    unexplained_usd: Decimal | None
    matched: int
    explained: int
    open: int
    basis: Basis


class DayTotals(GapTotals, frozen=True):
    day: date


class Chargeback(Struct, frozen=True):
    label: str
    shares: list[Share]


class Reconciliation(GapTotals, frozen=True):
    """`left_out` counts journal lines that could not be read. `not_compared` counts the
    dispatches that no statement covers, and `not_compared_cost` says what they cost.
    """

    complete: bool
    first_day: date
    last_day: date
    statements: tuple[Statement, ...]
    filters: tuple[Filter, ...]
    days: list[DayTotals]
    lines: list[ReconciledLine]
    request_counts: list[RequestCount]
    unmeasured: list[Unmeasured]
    not_compared: dict[str, int]
    left_out: dict[str, int]
    rates: list[str]
    warnings: list[str]
    not_compared_cost: dict[str, Cost]
    chargeback: Chargeback | None

    @property
    def damaged(self) -> bool:
        return self.left_out["damaged"] > 0


def reconciliation(
    bill: Bill, books: Books, rates: Rates | None = None, label: str | None = None
) -> Reconciliation:
    """With `rates`, it warns of the user's own that priced nothing.

    With `label`, by which the books must have been kept, it splits the bill too.
    """
    with localcontext(prec=DIGITS):
        paired = pairs(bill.covers, bill.lines, books)
        causes = Causes(paired, bill.lines, books)
        explained: dict[LineKey, list[GapExplained]] = {}
        for e in books.explanations:
            key = LineKey(e.provider, e.day, e.model, e.token_type, e.request_id)
            explained.setdefault(key, []).append(e)
        calls = dispatches_of(paired, books)
        lines = [
            _line(key, paired[key], causes, explained.get(key, []), calls[key])
            for key in sorted(paired, key=_order)
        ]
        money = any(cover.money for cover in bill.covers)
        # A request's line may be on the day before or after its call's.
        in_doubt = {each.day for each in books.doubts}
        in_doubt.update(key.day for key, pair in paired.items() if pair.is_floor)
        days = []
        for day, group in groupby(lines, lambda line: line.day):
            its = _totals(list(group), money, whole=not (day in in_doubt or books.lacks_calls(day)))
            days.append(DayTotals(**asdict(its), day=day))
        totals = _totals(lines, money, whole=not (in_doubt or books.lacks_calls()))
        billed = ((paired[line.key], _is_all_journalled(line)) for line in lines)
        shares = chargeback(billed, books) if label else []
    aside = sorted(books.aside.items())
    return Reconciliation(
        **asdict(totals),
        complete=not any(books.left_out.values()),
        first_day=min(cover.first_day for cover in bill.covers),
        last_day=max(cover.last_day for cover in bill.covers),
        statements=bill.statements,
        filters=bill.filters,
        days=days,
        lines=lines,
        request_counts=[
            causes.request_counts[k] for k in sorted(causes.request_counts, key=_order)
        ],
        unmeasured=books.unmeasured,
        not_compared={why: sum(sums.dispatches for _, sums in rows) for why, rows in aside},
        not_compared_cost={why: cost_of_rows(rows) for why, rows in aside},
        chargeback=Chargeback(label, shares) if label else None,
        left_out=books.left_out,
        rates=sorted(filter(None, books.rate_sources)),
        warnings=[
            *(warning for statement in bill.statements for warning in statement.warnings),
            *(f"Some usage is unpriced: {why}." for why in sorted(books.unpriced_reasons)),
            *(f"Some costs are only a floor: {why}." for why in sorted(books.caveats)),
            *(rates.unused(books.rate_keys) if rates else ()),
            *_about_label(label, books, bill),
        ],
    )


def _about_label(label: str | None, books: Books, bill: Bill) -> Iterator[str]:
    if label and not (books.labelled or any(each.value for each in books.doubts)):
        yield f"No call that the statements cover has the label {label}."
    elif label in FILTERED_LABELS and not any(each.field == label for each in bill.filters):
        yield (
            f"The shares follow the journal's calls, and not the {label} on the statement's rows. "
            f"To compare one {label}'s own rows, pass --{label}."
        )


def _is_all_journalled(line: ReconciledLine) -> bool:
    return line.verdict in ("match", "rate") or (line.gap_tokens == 0 and bool(line.journal_tokens))


def _line(
    key: LineKey, pair: Pair, causes: Causes, explained: Sequence[GapExplained], calls: Counter[str]
) -> ReconciledLine:
    gap_usd, gap_counts, journal = pair.gap_usd, pair.gap_counts, pair.journal
    gap_tokens = None if gap_counts is None else sum(gap_counts)
    matched = matches(pair)
    found = [] if matched else causes.of(key)
    explanation = None if matched else _explanation(explained, gap_usd, gap_tokens)
    unexplained = None if gap_usd is None else abs(gap_usd)
    if matched or any(cause.proven for cause in found) or (explanation and explanation.applies):
        unexplained = Decimal(0)
    if journal is None:
        journal_usd = None if pair.journal_counts or pair.dispatches else Decimal(0)
    else:
        journal_usd = None if journal.unpriced and not journal.usd else journal.usd
    return ReconciledLine(
        *key,
        billed_usd=pair.billed_usd,
        journal_usd=journal_usd,
        gap_usd=gap_usd,
        rounding_usd=pair.rounding_usd,
        billed_tokens=None if pair.billed_counts is None else sum(pair.billed_counts),
        journal_tokens=None if pair.billed_counts is None else sum(pair.journal_counts),
        gap_tokens=gap_tokens,
        reported=pair.reported,
        verdict="match" if matched else found[0].word if found else "unexplained",
        causes=[cause.word for cause in found],
        unexplained_usd=unexplained,
        explanation=explanation,
        dispatches=calls.total(),
        tokens=pair.tokens,
        tokens_complete=not (calls["unmeasured"] or calls["streamed"]),
    )


def _explanation(
    explained: Sequence[GapExplained], gap_usd: Decimal | None, gap_tokens: int | None
) -> Explanation | None:
    def applies(event: GapExplained) -> bool:
        # Adding a statement of tokens to one of money does not change the gap that was explained.
        both = ((event.gap_usd, gap_usd), (event.gap_tokens, gap_tokens))
        known = [then == now for then, now in both if then is not None and now is not None]
        return bool(known) and all(known) and (gap_usd is None or event.gap_usd is not None)

    best = max(reversed(explained), key=applies, default=None)
    return Explanation(best.author, best.reason, best.at, applies(best)) if best else None


def _totals(lines: Sequence[ReconciledLine], money: bool, *, whole: bool) -> GapTotals:
    matched = sum(line.verdict == "match" for line in lines)
    settled = sum(line.settled for line in lines)
    nothing = Decimal(0) if money and not lines else None
    journal_usd = _floor([line.journal_usd for line in lines])
    return GapTotals(
        billed_usd=_known([line.billed_usd for line in lines], nothing),
        journal_usd=journal_usd,
        gap_usd=_known([line.gap_usd for line in lines], nothing),
        unexplained_usd=_floor([line.unexplained_usd for line in lines]),
        matched=matched,
        explained=settled - matched,
        open=len(lines) - settled,
        # The lines give an amount, so even where no call was measured it is a floor.
        basis=cost_of([("measured", journal_usd)], whole=whole).basis,
    )


def _known(amounts: Iterable[Decimal | None], otherwise: Decimal | None) -> Decimal | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else otherwise


def _floor(amounts: Sequence[Decimal | None]) -> Decimal | None:
    """The sum of what is known, unless that would show something unknown as zero."""
    total = sum(filter(None, amounts), Decimal(0))
    return None if not total and None in amounts else total


def _order(key: LineKey) -> tuple[object, ...]:
    place = _TYPE_ORDER.index(key.token_type) if key.token_type in _TYPE_ORDER else 99
    return key.day, key.provider, key.model or "", place, key.token_type or "", key.request_id or ""
