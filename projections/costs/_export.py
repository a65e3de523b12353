"""The dispatches to export, and a flat row for each. What is unknown is None, and never zero."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict

from runtally.journal import RUNS, Entry
from runtally.journal.events import DispatchCorrected, Rate, RateRecorded
from runtally.projections.costs._dispatches import AMENDMENTS
from runtally.projections.costs._priced import Item, PricedDispatch
from runtally.projections.costs._prices import Rates, no_catalogue
from runtally.projections.costs._sums import StreamSums
from runtally.projections.money import Basis
from runtally.projections.providers import vendor_of


class ExportRow(Struct, frozen=True, gc=False):
    """Tokens are summed over the dispatch's usage lines, and `model` is its first line's.

    `labels` is a JSON object, as text.
    """

    run: str
    dispatch_id: str
    at: datetime
    stage: str | None
    engine: str
    vendor: str | None
    billing: str | None
    requested_model: str | None
    model: str
    tier: str | None
    attempt: int
    dispatch_class: str
    outcome: str
    status: int | None
    input: int | None
    cache_read: int | None
    cache_write: int | None
    output: int | None
    web_searches: int | None
    usd: Decimal | None
    basis: Basis
    rates: str | None
    reported_usd: Decimal | None
    request_id: str | None
    response_id: str | None
    elapsed_ms: int | None
    corrected: bool
    caveats: str | None
    labels: str | None

    def for_json(self) -> dict[str, Any]:
        """JSON, unlike a table, can hold the labels as they are."""
        return asdict(self) | {"labels": msgspec.json.decode(self.labels or "{}")}


class Corrections(StreamSums, kw_only=True):
    """A first pass: with the ids of the corrected dispatches, no other need be kept in memory."""

    ids: set[str] = field(default_factory=set)

    def step(self, entry: Entry) -> None:
        if isinstance(entry, AMENDMENTS):
            self.ids.add(entry.started.dispatch_id)
        self.note(entry)

    def view(self) -> Self:
        return self


class Exported(NamedTuple):
    """`rates` are those that its stream had recorded for its usage."""

    run: str
    dispatch: PricedDispatch
    rates: tuple[Rate, ...]


def exported(corrections: Corrections, items: Iterable[Item]) -> Iterator[Exported]:
    """Corrected dispatches come last, each as its latest correction left it."""
    run, corrected, recorded = RUNS.id_of(corrections.stream), {}, []
    for item in items:
        if isinstance(item, RateRecorded):
            recorded.append(item)
        elif isinstance(item, PricedDispatch):
            each = Exported(run, item, _rates_of(item, recorded) if recorded else ())
            if item.started.dispatch_id in corrections.ids:
                corrected[item.started.dispatch_id] = each
            else:
                yield each
    yield from (each for each in corrected.values() if each.dispatch.sign > 0)


def _rates_of(dispatch: PricedDispatch, recorded: list[RateRecorded]) -> tuple[Rate, ...]:
    seq = dispatch.ended.seq or dispatch.started.seq
    then = [event.rate for event in recorded if event.seq < seq or not seq]
    keys = dict.fromkeys(pricing.key for _, pricing in dispatch.lines)
    found = (Rates(no_catalogue).find(key, then) for key in keys if key)
    return tuple(rate for rate in found if isinstance(rate, Rate))


def export_row(each: Exported) -> ExportRow:
    dispatch = each.dispatch
    started, ended, kind, cost = dispatch.started, dispatch.ended, dispatch.kind, dispatch.cost
    lines = [usage for usage, _ in dispatch.lines]
    sources = dict.fromkeys(pricing.source for _, pricing in dispatch.lines)

    def total(name: str) -> int | None:
        return None if kind == "unmeasured" else sum(getattr(line, name) for line in lines)

    return ExportRow(
        run=each.run,
        dispatch_id=started.dispatch_id,
        at=dispatch.at,
        stage=started.stage,
        engine=started.engine,
        vendor=vendor_of(started.engine),
        billing=started.billing,
        requested_model=started.model,
        model=dispatch.model(lines[0] if lines else None),
        tier=ended.tier,
        attempt=started.attempt,
        dispatch_class=kind,
        outcome=ended.outcome,
        status=ended.status,
        input=total("input"),
        cache_read=total("cache_read"),
        cache_write=total("cache_write"),
        output=total("output"),
        web_searches=total("web_searches"),
        usd=cost.usd,
        basis=cost.basis,
        rates="; ".join(filter(None, sources)) or None,
        reported_usd=ended.reported_usd,
        request_id=ended.request_id,
        response_id=ended.response_id,
        elapsed_ms=ended.elapsed_ms,
        corrected=isinstance(dispatch.closed_by, DispatchCorrected),
        caveats="; ".join(dispatch.caveats) or None,
        labels=msgspec.json.encode(started.labels).decode() if started.labels else None,
    )
