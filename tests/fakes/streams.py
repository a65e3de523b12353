"""Small streams for tests of projections: given these events, then this answer."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from itertools import count

from hypothesis import strategies as st
from msgspec.structs import replace

from runtally.journal.events import (
    ActionEnded,
    ActionStarted,
    Click,
    DispatchEnded,
    DispatchMetered,
    DispatchStarted,
    Prices,
    Rate,
    ScreenObserved,
    Usage,
)
from runtally.projections.costs import RULES, Rates, no_catalogue

NOON = datetime(2026, 6, 21, 12, tzinfo=UTC)
PRICES = Prices(
    input=Decimal(3), cache_read=Decimal("0.3"), cache_write=Decimal("3.75"), output=Decimal(15)
)
RATE = Rate(provider="anthropic", model="sonnet", prices=(PRICES,), source="test rates")
_ids = count(1)


def rates(*own):
    return Rates(no_catalogue, own or [RATE])


def stamped(*events, start=NOON):
    """Events and lists of them, numbered and a second apart, as a writer would leave them."""
    flat = [event for item in events for event in (item if isinstance(item, list) else [item])]
    return [replace(e, seq=n, at=start + timedelta(seconds=n)) for n, e in enumerate(flat, 1)]


def usage(input=1000, output=50, **more):
    return Usage(**{"input": input, "output": output, "cache_read": 0, "cache_write": 0} | more)


def start(**fields):
    usual = {"dispatch_id": f"d{next(_ids)}", "engine": "anthropic", "model": "sonnet"}
    return DispatchStarted(**usual | fields)


def call(*lines, started=None, **ending):
    """A whole dispatch: measured, unless `ending` says otherwise."""
    started = started or start()
    usual = {"outcome": "completed", "usage": lines, "usage_final": bool(lines)}
    return [started, DispatchEnded(dispatch_id=started.dispatch_id, **usual | ending)]


def killed_midstream(seen, **fields):
    started = start(**fields)
    return [started, DispatchMetered(dispatch_id=started.dispatch_id, usage=(seen,))]


def click(step, label, *happened, changed=True, **ending):
    action = Click(target=label)
    return [
        ActionStarted(step=step, action=action),
        *happened,
        ActionEnded(step=step, changed=changed, again=action, label=label, role="button", **ending),
        ScreenObserved(step=step, url="/", title="Game", text="", frame=f"{step:064x}.png"),
    ]


@st.composite
def any_dispatch(draw):
    counts = st.integers(0, 300_000)
    line = st.builds(usage, counts, counts, cache_read=counts, model=st.sampled_from([None, "x"]))
    started = start(
        engine=draw(st.sampled_from(["anthropic", "anthropic-agent", "mystery"])),
        model=draw(st.sampled_from(["sonnet", "other", None])),
        stage=draw(st.sampled_from(["play", "report", None])),
        billing=draw(st.sampled_from(["api-key", "subscription", None])),
        code_side=draw(st.sampled_from([False, False, False, True])),
        called_at=NOON + timedelta(hours=draw(st.integers(0, 60))),
    )
    events = call(
        *draw(st.lists(line, max_size=2)),
        started=started,
        outcome=draw(st.sampled_from(["completed", "error", "cut", "unsent", "discarded"])),
        status=draw(st.sampled_from([None, 200, 400, 408, 500, 529])),
        usage_final=draw(st.booleans()),
    )
    return events[: draw(st.sampled_from([2, 2, 2, 1]))]


def key_for(engine, model, day, tier=None, region=None, hour=12):
    return RULES.key(engine, model, datetime.combine(day, time(hour), UTC), tier, region)
