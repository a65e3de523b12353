"""A closed period: what it was worked out from, and what has been added to it since."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from runtally.journal.events import (
    ClosePrepared,
    DispatchCorrected,
    DispatchMetered,
    DispatchStarted,
    DispatchWithdrawn,
    Event,
    GapExplained,
    ListedRate,
    PeriodClosed,
    Rate,
    StreamHead,
)
from runtally.projections.audit._old_rules import rules_of
from runtally.projections.audit._reconciliation import (
    Bill,
    GapTotals,
    ReconciledLine,
    Reconciliation,
)
from runtally.projections.audit._scope import Scope, covering
from runtally.projections.costs import (
    RULES,
    Catalogue,
    Item,
    PricedDispatch,
    RateKey,
    Rates,
    Rules,
    StreamSums,
    ours,
)

# Few enough that an event stays well within a line, whatever its names.
_ITEMS_IN_A_PART = 100


class CloseInputs(Struct, frozen=True):
    """All that a period's result depends on."""

    bill: Bill
    own_rates: tuple[Rate, ...]
    listed_rates: tuple[ListedRate, ...]
    heads: tuple[StreamHead, ...]
    rules: int = RULES.version

    def rates(self, catalogue: Catalogue) -> Rates:
        """The rates as they were. The catalogue is asked only about usage that came later."""
        listed = {
            RateKey(r.provider, r.model, r.tier, r.region, r.day, r.half_hour): r.answer
            for r in self.listed_rates
        }
        return Rates(catalogue, self.own_rates, listed, rules_of(self.rules))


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


def extends(later: StreamHead | None, head: StreamHead) -> bool:
    """As far as two heads of a stream can show. Only its lines could show the rest."""
    return later is not None and (later == head or later.seq > head.seq)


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


def parts_of(inputs: CloseInputs) -> Iterator[ClosePrepared]:
    bill = inputs.bill
    for statement in bill.statements:
        yield ClosePrepared(statements=(statement,), rules_version=inputs.rules)
    lists = {
        "filters": bill.filters,
        "lines": bill.lines,
        "own_rates": inputs.own_rates,
        "listed_rates": inputs.listed_rates,
        "heads": inputs.heads,
    }
    for name, items in lists.items():
        for start in range(0, len(items), _ITEMS_IN_A_PART):
            yield replace(ClosePrepared(), **{name: items[start : start + _ITEMS_IN_A_PART]})


def inputs_of(stored: Iterable[Event]) -> CloseInputs:
    parts = [event for event in stored if isinstance(event, ClosePrepared)]

    def joined(name: str) -> tuple[Any, ...]:
        return tuple(item for part in parts for item in getattr(part, name))

    bill = Bill(joined("statements"), joined("lines"), joined("filters"))
    rules = max((part.rules_version for part in parts), default=1)
    return CloseInputs(bill, joined("own_rates"), joined("listed_rates"), joined("heads"), rules)


class LateEvents(StreamSums, kw_only=True):
    counts: Counter[tuple[date, str]] = field(default_factory=Counter)


class LateFold:
    """What a stream has gained past its head that belongs to the covered providers and days."""

    def __init__(self, stream: str, head_seq: int, scope: Scope, rules: Rules = RULES) -> None:
        self._rules = rules
        self._late, self._head_seq, self._scope = LateEvents(stream=stream), head_seq, scope
        self._open: set[str] = set()  # dispatches with a late event and no end

    def step(self, item: Item) -> None:
        self._late.note(item)
        match item:
            case PricedDispatch(sign=1, closed_by=None) if item.started.dispatch_id in self._open:
                self._count(item, "dispatch")
            case PricedDispatch(sign=1, closed_by=Event() as by) if by.seq > self._head_seq:
                self._count(item, "correction" if isinstance(by, DispatchCorrected) else "dispatch")
                self._open.discard(item.started.dispatch_id)
            case PricedDispatch(closed_by=DispatchWithdrawn() as by) if by.seq > self._head_seq:
                self._count(item, "withdrawal")
            case DispatchStarted() | DispatchMetered() if item.seq > self._head_seq:
                self._open.add(item.dispatch_id)
            case GapExplained() if item.seq > self._head_seq:
                if covering(self._scope.covers, item.provider, item.day):
                    self._late.counts[item.day, "explanation"] += 1

    def view(self) -> LateEvents:
        return self._late

    def _count(self, dispatch: PricedDispatch, kind: str) -> None:
        started, covers = dispatch.started, self._scope.covers
        covered = covering(
            covers, self._rules.biller(started.engine, started.billing, covers), dispatch.day
        )
        if (
            covered
            and dispatch.kind != "code_side"
            and not self._scope.other_owner(started.labels or {})
        ):
            self._late.counts[dispatch.day, kind] += 1


def merge_late(parts: Sequence[LateEvents]) -> list[Late]:
    return sorted(
        Late(day, part.stream, kind, count)
        for part in ours(parts)
        for (day, kind), count in part.counts.items()
    )
