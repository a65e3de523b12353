"""A tally: dispatches summed into rows, with what no row holds. Tallies of streams merge."""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from operator import add
from typing import Self

from msgspec import Struct, field
from msgspec.structs import astuple

from runtally.journal.events import Usage
from runtally.projections.admissions import HostedCharge
from runtally.projections.costs._dispatches import Dispatch, DispatchClass


class TallyRow(Struct, frozen=True, gc=False, array_like=True):
    """`source` names the prices of a row that is `priced`, and otherwise says why it has none."""

    stream: str
    stage: str | None
    day: date
    engine: str
    billing: str | None
    requested_model: str | None
    model: str
    kind: DispatchClass
    wasted: bool
    wrote_nothing: bool
    priced: bool
    source: str


class Sums(Struct, gc=False, array_like=True):
    """A dispatch with several usage lines counts in the row of its first."""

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

    def __add__(self, other: Self) -> "Sums":
        return Sums(*map(add, astuple(self), astuple(other)))

    @property
    def usage(self) -> Usage:
        return Usage(
            input=self.input,
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            cache_write_1h=self.cache_write_1h,
            output=self.output,
            web_searches=self.web_searches,
        )


class Unmeasured(Struct, frozen=True):
    stream: str
    dispatch_id: str
    at: datetime
    model: str
    stage: str | None
    reason: str


def list_unmeasured(
    listed: dict[tuple[str, str], Unmeasured], stream: str, dispatch: Dispatch
) -> None:
    """Add an unmeasured dispatch to the list, or take a corrected one off it."""
    key = (stream, dispatch.started.dispatch_id)
    if dispatch.sign < 0:
        listed.pop(key, None)
    else:
        listed[key] = Unmeasured(
            *key, dispatch.at, dispatch.model(), dispatch.started.stage, dispatch.trouble
        )


class Omission(Struct, frozen=True):
    """Lines of a stream that no total includes: `damaged`, `unknown` or `lost`."""

    stream: str
    cause: str


class StageOutput(Struct, frozen=True, order=True):
    """An imported attempt that said whether it wrote its stage's output."""

    stream: str
    stage: str
    landed: bool
    at: datetime
    size: int


class Tally(Struct):
    rows: dict[TallyRow, Sums] = field(default_factory=dict)
    unmeasured: dict[tuple[str, str], Unmeasured] = field(default_factory=dict)
    omissions: dict[Omission, int] = field(default_factory=dict)
    landings: dict[tuple[str, str], StageOutput] = field(default_factory=dict)
    hosted: dict[str, HostedCharge] = field(default_factory=dict)

    @property
    def hosts_streams(self) -> set[str]:
        """A host's charge covers the dispatches in these."""
        return {stream for charge in self.hosted.values() for stream in charge.streams}


def merge_tallies(tallies: Iterable[Tally]) -> Tally:
    """Associative, and it leaves its arguments as they were."""
    total = Tally()
    for tally in tallies:
        for row, sums in tally.rows.items():
            known = total.rows.get(row)
            total.rows[row] = sums if known is None else known + sums
        total.unmeasured.update(tally.unmeasured)
        for omitted, lines in tally.omissions.items():
            total.omissions[omitted] = total.omissions.get(omitted, 0) + lines
        total.hosted.update(tally.hosted)
        for key, landing in tally.landings.items():
            total.landings[key] = max(landing, total.landings.get(key, landing))
    return total
