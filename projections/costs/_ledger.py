"""A tally: dispatches summed into rows. Economics and reconciliations are both views of it.

A row has one set of prices. So each request is priced by its own day, tier and context size, while
memory grows with the rows and not with the events.
"""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from operator import add as plus
from typing import Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import astuple

from runtally.journal.events import GapExplained
from runtally.projections.admissions import HostedCharge
from runtally.projections.costs._dispatches import DispatchClass
from runtally.projections.costs._priced import cost_of
from runtally.projections.costs._rules import RateKey
from runtally.projections.costs._sums import StreamSums
from runtally.projections.money import Cost

_Key = TypeVar("_Key")


class Amount(Struct, frozen=True, gc=False, array_like=True):
    """`unpriced` is the part of `tokens` that `usd` leaves out."""

    usd: Decimal = Decimal(0)
    tokens: int = 0
    unpriced: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.usd + other.usd, self.tokens + other.tokens, self.unpriced + other.unpriced
        )


NOTHING = Amount()


def add(sums: dict[_Key, Amount], key: _Key, amount: Amount) -> None:
    sums[key] = sums.get(key, NOTHING) + amount
    if sums[key] == NOTHING:  # as when a correction takes it all back
        del sums[key]


class TallyRow(Struct, frozen=True, gc=False, array_like=True, cache_hash=True):
    """`source` names the prices of a row that is `priced`, and otherwise says why it has none.

    A `caveat` says why a priced row's cost is only a floor. Its calls may be billed on `other_day`
    instead, since they were under way at midnight. `stated` says that their biller stated the cost.
    """

    stream: str
    stage: str | None
    day: date
    other_day: date | None
    engine: str
    billing: str | None
    requested_model: str | None
    model: str
    kind: DispatchClass
    wasted: bool
    wrote_nothing: bool
    priced: bool
    stated: bool
    source: str
    caveat: str | None
    rate_key: RateKey | None
    labels: tuple[tuple[str, str], ...]
    response_id: str | None


class Sums(Struct, gc=False, array_like=True):
    """A dispatch with several usage lines counts in the row of its first.

    `billed` has each unit that a bill would show.
    """

    dispatches: int = 0
    unpriced: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    web_searches: int = 0
    usd: Decimal = Decimal(0)
    reported_usd: Decimal = Decimal(0)
    billed: dict[str, Amount] = field(default_factory=dict)

    def __add__(self, other: Self) -> "Sums":
        total = Sums(*map(plus, astuple(self)[:-1], astuple(other)[:-1]))
        total.billed = dict(self.billed)
        for unit, amount in other.billed.items():
            add(total.billed, unit, amount)
        return total


Rows = list[tuple[TallyRow, Sums]]
_EMPTY = Sums()


def cost_of_rows(rows: Rows, *, whole: bool = True) -> Cost:
    parts = ((row.kind, sums.usd if row.priced else None) for row, sums in rows)
    return cost_of(parts, whole=whole and not any(row.caveat for row, _ in rows))


class Unmeasured(Struct, frozen=True):
    stream: str
    dispatch_id: str
    at: datetime
    model: str
    stage: str | None
    reason: str


class StageOutput(Struct, frozen=True, order=True):
    """An imported attempt that said whether it wrote its stage's file. The greatest one counts."""

    stream: str
    stage: str
    written: bool
    at: datetime
    size: int


class Tally(StreamSums, kw_only=True):
    rows: dict[TallyRow, Sums] = field(default_factory=dict)
    # By stream and dispatch id.
    unmeasured: dict[tuple[str, str], tuple[Unmeasured, TallyRow]] = field(default_factory=dict)
    outputs: dict[tuple[str, str], StageOutput] = field(default_factory=dict)
    hosted: dict[str, HostedCharge] = field(default_factory=dict)
    explanations: list[GapExplained] = field(default_factory=list)

    def add_row(self, row: TallyRow, sums: Sums) -> None:
        if row in self.rows:
            sums = self.rows.pop(row) + sums
        if sums != _EMPTY:  # Corrections can empty a row.
            self.rows[row] = sums

    def add_output(self, output: StageOutput) -> None:
        key = output.stream, output.stage
        self.outputs[key] = max(output, self.outputs.get(key, output))

    def add(self, other: "Tally") -> None:
        """Its dispatches and explanations, but not what it says of its stream."""
        if self.rows.keys().isdisjoint(other.rows):
            self.rows |= other.rows
        else:
            for row, sums in other.rows.items():
                self.add_row(row, sums)
        for output in other.outputs.values():
            self.add_output(output)
        self.unmeasured |= other.unmeasured
        self.hosted |= other.hosted
        self.explanations += other.explanations

    @property
    def unmeasured_in_order(self) -> list[tuple[Unmeasured, TallyRow]]:
        return [self.unmeasured[k] for k in sorted(self.unmeasured, key=self._when)]

    def _when(self, key: tuple[str, str]) -> tuple[datetime, tuple[str, str]]:
        return self.unmeasured[key][0].at, key


def merge_tallies(tallies: Iterable[Tally]) -> Tally:
    """Give it all the streams at once, since one of them may say that a host paid for another."""
    total = Tally()
    for part in total.absorb(tallies):
        total.add(part)
    return total
