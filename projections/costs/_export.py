"""One flat row for each dispatch, for a warehouse. What is unknown is None, and never zero."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from runtally.journal import Entry
from runtally.journal.events import DispatchCorrected, RateRecorded
from runtally.projections.costs._dispatches import Dispatch, Pairing
from runtally.projections.costs._prices import Pricer, Rates
from runtally.projections.providers import vendor_of


class ExportRow(Struct, frozen=True, gc=False):
    """Tokens are summed over the dispatch's usage lines, and `model` is its first line's."""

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
    basis: str
    rates: str | None
    reported_usd: Decimal | None
    request_id: str | None
    response_id: str | None
    elapsed_ms: int | None
    corrected: bool


def export_rows(
    stream: str, read: Callable[[], Iterable[Entry]], rates: Rates
) -> Iterator[ExportRow]:
    """It reads twice, so that only corrections are held in memory and not every dispatch."""
    mends = (entry for entry in read() if isinstance(entry, DispatchCorrected))
    mended = {mend.started.dispatch_id: Dispatch(mend.started, mend.after) for mend in mends}
    pairing, pricer = Pairing(), Pricer(rates)
    for entry in read():
        if isinstance(entry, RateRecorded):
            pricer.record(entry)
        for dispatch in pairing.step(entry):
            if dispatch.started.dispatch_id not in mended:
                yield _row(stream, dispatch, pricer, corrected=False)
    yield from (_row(stream, d, pricer, corrected=True) for d in mended.values())
    yield from (_row(stream, d, pricer, corrected=False) for d in pairing.unfinished())


def _row(stream: str, dispatch: Dispatch, pricer: Pricer, *, corrected: bool) -> ExportRow:
    started, ended, kind = dispatch.started, dispatch.ended, dispatch.kind
    lines = () if kind == "code_side" else ended.usage
    usd = Decimal(0) if kind == "code_side" else pricer.usd(dispatch)
    sources = dict.fromkeys(pricer.price(dispatch, line).source for line in lines)

    def total(name: str) -> int | None:
        return None if kind == "unmeasured" else sum(getattr(line, name) for line in lines)

    return ExportRow(
        run=stream.removeprefix("runs/"),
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
        usd=usd,
        basis="unknown" if usd is None else "lower_bound" if kind == "streamed" else "complete",
        rates="; ".join(filter(None, sources)) or None,
        reported_usd=ended.reported_usd,
        request_id=ended.request_id,
        response_id=ended.response_id,
        elapsed_ms=ended.elapsed_ms,
        corrected=corrected,
    )
