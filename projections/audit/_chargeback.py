"""Splitting a bill by a label, so that the parts add up to it exactly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal

from msgspec import Struct

from runtally.projections.audit._books import Books
from runtally.projections.audit._matching import Pair
from runtally.projections.costs import NOTHING, Amount, cost_of
from runtally.projections.money import Basis

_CENT, _MILLIONTH = Decimal("0.01"), Decimal("0.000001")
Shares = dict[str | None, Decimal]


class Share(Struct, frozen=True):
    """`value` is the label's, and None on the line for what cannot be attributed.

    `basis` says what `journal_usd` is. It is None where nothing is known of the value's cost.
    """

    value: str | None
    billed_usd: Decimal
    journal_usd: Decimal | None
    basis: Basis


def chargeback(lines: Iterable[tuple[Pair, bool]], books: Books) -> list[Share]:
    """Each line comes with whether the journal is known to hold all the usage that it bills."""
    # A value whose calls all lack their usage is on no line, and must not pass for one with none.
    in_doubt = {each.value for each in books.doubts}
    billed: Shares = defaultdict(Decimal, dict.fromkeys({None, *in_doubt}, Decimal(0)))
    journal: dict[str | None, Amount] = defaultdict(Amount)
    total = Decimal(0)
    for pair, accounted in lines:
        if pair.billed_usd is not None:
            total += pair.billed_usd
            billed[None] += pair.billed_usd
            journal[None] += pair.journal or NOTHING
            for value, usd in _attributed(pair, pair.billed_usd, accounted):
                billed[value] += usd
                billed[None] -= usd
                journal[value] += (part := pair.labelled[value])
                journal[None] += Amount(-part.usd, -part.tokens, -part.unpriced)
    rounded = _apportioned(billed, total, _MILLIONTH if total % _CENT else _CENT)
    order = sorted(billed, key=lambda value: (value is None, -rounded[value], value or ""))

    def share(value: str | None) -> Share:
        amount = journal[value]
        whole = not (amount.unpriced or value in in_doubt or books.lacks_calls())
        cost = cost_of([("measured", amount.usd if amount.usd or whole else None)], whole=whole)
        return Share(value, rounded[value], cost.usd, cost.basis)

    return list(map(share, order))


def _attributed(pair: Pair, billed: Decimal, accounted: bool) -> Iterator[tuple[str, Decimal]]:
    """A label never pays for more than its own calls, unless the line is known to be theirs."""
    whole = pair.journal or NOTHING
    for value, part in pair.labelled.items():
        if accounted and whole.tokens and (whole.unpriced or not whole.usd):
            yield value, billed * part.tokens / whole.tokens
        elif whole.usd and (accounted or billed < whole.usd):
            yield value, billed * part.usd / whole.usd
        else:
            yield value, part.usd


def in_cents(shares: Mapping[str | None, Decimal]) -> Shares:
    """Whole cents that add up to the rounded sum."""
    total = sum(shares.values(), Decimal(0))
    return _apportioned(shares, total.quantize(_CENT, ROUND_HALF_UP), _CENT)


def _apportioned(exact: Mapping[str | None, Decimal], total: Decimal, unit: Decimal) -> Shares:
    """What rounding down to the unit leaves of the total goes to the largest remainders."""
    # A division leaves noise in the last digits, which must not put a whole cent just below itself.
    near = {value: round(usd, 20) for value, usd in exact.items()}
    shares = {value: usd.quantize(unit, ROUND_FLOOR) for value, usd in near.items()}
    left = total - sum(shares.values())
    for value in sorted(shares, key=lambda value: (shares[value] - near[value], value or "")):
        more = min(left, unit)
        shares[value], left = shares[value] + more, left - more
    return shares
