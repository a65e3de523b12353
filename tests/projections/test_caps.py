from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from runtally.drivers.prices import load_rates
from runtally.journal.events import DispatchEnded, DispatchStarted, Usage
from runtally.projections.caps import Cap, Caps
from runtally.projections.costs import DispatchStream

DOLLAR = (Usage(input=1_000_000, cache_read=0, cache_write=0, output=0),)


def start(name="next", usd=3, day=(6, 21), **labels):
    at = datetime(2026, *day, tzinfo=UTC)
    model = {"engine": "anthropic", "model": "claude-haiku-4-5"}
    return DispatchStarted(
        at=at, dispatch_id=name, projected_usd=Decimal(usd), labels=labels, **model
    )


def after(*events, per="day", **cap):
    caps = Caps([Cap(max_usd=Decimal(5), per=per, **cap)])
    stream = DispatchStream(load_rates(), caps.step)
    for event in events:
        stream.step(event)
    return caps


@pytest.mark.parametrize(
    ("end", "booked"),
    [
        (None, 3),
        ({"outcome": "completed", "usage": DOLLAR, "usage_final": True}, 1),
        ({"outcome": "cut", "usage": DOLLAR}, 3),
        ({"outcome": "cut", "usage": DOLLAR * 4}, 4),
        ({"outcome": "timeout"}, 3),
        ({"outcome": "error", "status": 429}, 0),
    ],
)
def test_a_call_is_booked_at_its_projection_until_its_cost_is_certain(end, booked):
    caps = after(start("a"), *[DispatchEnded(dispatch_id="a", **end)] if end else [])
    assert caps.refusal(start(usd=5 - booked)) is None
    assert caps.refusal(start(usd=Decimal("5.01") - booked)).spent_usd == booked


@pytest.mark.parametrize(
    ("label", "refused"), [(None, ["a", "b", None]), ("team", ["a", "b"]), ("team=a", ["a"])]
)
def test_a_cap_is_on_all_calls_on_each_value_or_on_one(label, refused):
    caps = after(start("1", team="a"), start("2", team="b"), label=label)
    asked = {"a": start(team="a"), "b": start(team="b"), None: start()}
    assert [team for team, started in asked.items() if caps.refusal(started)] == refused
    assert bool(caps.refusal(start(team="c"))) == (label is None)


@pytest.mark.parametrize(("per", "refused"), [("day", 1), ("month", 2), ("run", 3)])
def test_a_new_period_starts_from_nothing(per, refused):
    caps = after(start("a"), DispatchEnded(dispatch_id="a", outcome="cut"), per=per)
    answers = []
    for day in ((6, 21), (6, 30), (7, 1)):
        caps.forget_before(date(2026, *day))
        answers.append(bool(caps.refusal(start(day=day))))
    assert answers == [True] * refused + [False] * (3 - refused)


def test_a_call_that_outran_its_projection_raises_the_next_ones():
    ended = DispatchEnded(dispatch_id="a", outcome="completed", usage=DOLLAR * 2, usage_final=True)
    assert after(start("a", usd=1), ended).projection(start(), Decimal(1)) == 2


def test_a_dear_call_does_not_raise_those_of_another_team_or_model():
    caps = Caps([Cap(max_usd=Decimal(5), per="day", label=label) for label in (None, "team")])
    stream = DispatchStream(load_rates(), caps.step)
    stream.step(start("a", team="a"))
    stream.step(DispatchEnded(dispatch_id="a", outcome="completed", usage=DOLLAR, usage_final=True))
    asked = start(team="a"), start(team="b"), replace(start(team="a"), model="claude-3-haiku")
    assert [caps.projection(started, Decimal(0)) for started in asked] == [1, 0, 0]


def test_a_refusal_warns_even_below_the_level_and_only_once():
    caps, dear = after(warn_usd=Decimal(4)), start(usd=6)
    assert (caps.warnings(dear), bool(caps.refusal(dear))) == ([], True)
    assert [len(caps.warnings(dear)) for _ in range(2)] == [1, 0]
