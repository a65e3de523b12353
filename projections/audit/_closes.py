"""A closed period: what it was worked out from, and what has been added to it since."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import Entry
from runtally.journal.events import (
    ClosePrepared,
    Coverage,
    DispatchCorrected,
    DispatchMetered,
    DispatchStarted,
    Event,
    GapExplained,
    ListedRate,
    PeriodClosed,
    Rate,
    StreamHead,
)
from runtally.projections.audit._books import biller, covering
from runtally.projections.audit._reconciliation import (
    Bill,
    GapTotals,
    ReconciledLine,
    Reconciliation,
)
from runtally.projections.costs import Catalogue, Dispatch, Pairing, RateKey, Rates

# Few enough that an event stays well within a line, whatever its names.
_ITEMS_IN_A_PART = 100


class CloseInputs(Struct, frozen=True):
    """All that a period's result depends on."""

    bill: Bill
    own_rates: tuple[Rate, ...]
    listed_rates: tuple[ListedRate, ...]
    heads: tuple[StreamHead, ...]

    def rates(self, catalogue: Catalogue) -> Rates:
        """The rates as they were. The catalogue is asked only about usage that came later."""
        listed = {
            RateKey(r.provider, r.model, r.tier, r.region, r.day): r.answer
            for r in self.listed_rates
        }
        return Rates(catalogue, self.own_rates, listed)


class Late(Struct, frozen=True, order=True):
    """Events of one `kind` that reached a stream after the close, about one of its days."""

    day: date
    stream: str
    kind: str
    count: int


class Close(Struct, frozen=True):
    """`result` is as it was closed. `now` and `changed` count what is late, at the same rates."""

    name: str
    closed: PeriodClosed
    reproduced: bool
    problems: list[str]
    result: Reconciliation
    late: list[Late]
    now: GapTotals | None
    changed: list[ReconciledLine]


def figures_sha256(result: Reconciliation) -> str:
    """What a close vouches for. Stored closes hold this digest, so its recipe must never change."""
    rows = sorted(
        json.dumps(
            [
                *(x.provider, x.day.isoformat(), x.model, x.token_type, x.request_id),
                *map(_plain, (x.billed_usd, x.journal_usd, x.unexplained_usd)),
                *(x.billed_tokens, x.journal_tokens, x.settled),
            ]
        )
        for x in result.lines
    )
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()


def _plain(usd: Decimal | None) -> str | None:
    """One spelling for 1.50 and 1.5, with no rounding."""
    if usd is None:
        return None
    whole, _, fraction = f"{usd or 0:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")


def parts_of(basis: CloseInputs) -> Iterator[ClosePrepared]:
    bill = basis.bill
    for statement in bill.statements:
        yield ClosePrepared(statements=(statement,))
    lists = {
        "filters": bill.filters,
        "lines": bill.lines,
        "own_rates": basis.own_rates,
        "listed_rates": basis.listed_rates,
        "heads": basis.heads,
    }
    for name, items in lists.items():
        for start in range(0, len(items), _ITEMS_IN_A_PART):
            yield replace(ClosePrepared(), **{name: items[start : start + _ITEMS_IN_A_PART]})


def inputs_of(events: Iterable[Event]) -> CloseInputs:
    parts = [event for event in events if isinstance(event, ClosePrepared)]
    bill = Bill(
        tuple(item for part in parts for item in part.statements),
        tuple(item for part in parts for item in part.lines),
        tuple(item for part in parts for item in part.filters),
    )
    return CloseInputs(
        bill,
        tuple(item for part in parts for item in part.own_rates),
        tuple(item for part in parts for item in part.listed_rates),
        tuple(item for part in parts for item in part.heads),
    )


def late(
    stream: str, entries: Iterable[Entry], head_seq: int, covers: Sequence[Coverage]
) -> list[Late]:
    """What a stream has gained past its head that belongs to the covered providers and days."""
    pairing, counts = Pairing(), Counter[tuple[date, str]]()
    touched: set[str] = set()

    def count(dispatch: Dispatch, kind: str) -> None:
        if dispatch.kind != "code_side" and covering(covers, biller(dispatch), dispatch.day):
            counts[dispatch.day, kind] += 1

    for entry in entries:
        closed = pairing.step(entry)
        if not isinstance(entry, Event) or entry.seq <= head_seq:
            continue
        if closed:
            count(closed[-1], "correction" if isinstance(entry, DispatchCorrected) else "dispatch")
            touched.discard(closed[-1].started.dispatch_id)
        elif isinstance(entry, DispatchStarted | DispatchMetered):
            touched.add(entry.dispatch_id)
        elif isinstance(entry, GapExplained) and covering(covers, entry.provider, entry.day):
            counts[entry.day, "explanation"] += 1
    for dispatch in pairing.unfinished():
        if dispatch.started.dispatch_id in touched:
            count(dispatch, "dispatch")
    return [Late(day, stream, kind, number) for (day, kind), number in counts.items()]
