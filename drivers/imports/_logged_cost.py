"""A logger's own estimate of a call's cost, as a check on our reading of its counts."""

from decimal import Decimal
from functools import cache

from msgspec.structs import replace

from runtally.drivers.imports._rows import ImportOptions
from runtally.drivers.prices import load_rates
from runtally.projections.costs import Dispatch, DispatchStream

HIGHER = "the log gives a higher cost than its counts explain"
LOWER = (
    "The log gives a lower cost than runtally's for {calls}. It may have older prices or a "
    "discount; if you have one, put it in your rates."
)
_MARGIN, _ROUNDING = Decimal("0.02"), Decimal("0.00001")


def with_cost_checked(
    call: Dispatch, logged: Decimal | None, hints: ImportOptions, rounding: Decimal = _ROUNDING
) -> tuple[Dispatch, str | None]:
    """The call, and a warning. A higher cost makes ours a floor: something may be unread."""
    if logged is None or not call.ended.usage or "cost" in hints.ignored or hints.tier:
        return call, None
    ours = _pricer().price(call.started, call.ended, None).cost
    if ours.usd is None or ours.basis != "complete":
        return call, None
    if abs(logged - ours.usd) <= ours.usd * _MARGIN + max(rounding, _ROUNDING):
        return call, None
    if logged < ours.usd:
        return call, LOWER
    first, *rest = call.ended.usage
    usage = (replace(first, caveats=(*first.caveats, HIGHER)), *rest)
    return Dispatch(call.started, replace(call.ended, usage=usage)), None


@cache
def _pricer() -> DispatchStream:
    return DispatchStream(load_rates(), lambda _: None)
