from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fakes.streams import (
    NOON,
    PRICES,
    RATE,
    any_dispatch,
    call,
    killed_midstream,
    rates,
    stamped,
    start,
    usage,
)
from runtally.journal import Problem
from runtally.journal.events import (
    DispatchCorrected,
    LossRecorded,
    Prices,
    RateRecorded,
    UnknownEvent,
)
from runtally.projections.costs import Corrections, merge_tallies, priced, tally
from runtally.projections.costs._dispatches import CLASSES, dispatches
from runtally.projections.costs._economics import GROUPINGS, economics
from runtally.projections.costs._export import export_row, exported
from runtally.projections.costs._prices import Rates
from runtally.projections.fold import fold
from runtally.projections.money import Cost
from runtally.projections.play import Budget, JobBudget

tallies = st.lists(st.lists(any_dispatch(), max_size=6), min_size=3, max_size=3).map(
    lambda runs: [tally(f"runs/{n}", stamped(*run), rates()) for n, run in enumerate(runs)]
)


def view(*events, own=(), **options):
    return economics(tally("runs/a", stamped(*events), rates(*own)), **options)


def test_unknown_is_never_zero():
    money = view(call(usage(900, 50)), killed_midstream(usage(100, 1)), start())
    assert money.dispatches == {
        "total": 3,
        "measured": 1,
        "streamed": 1,
        "unmeasured": 1,
        "rejected": 0,
        "code_side": 0,
    }
    assert money.tokens == {"input": 1000, "cache_read": 0, "cache_write": 0, "output": 51}
    assert (money.tokens_complete, money.cost) == (False, Cost(Decimal("0.003765"), "lower_bound"))
    assert [item.reason for item in money.unmeasured] == ["it started and never ended"]


@pytest.mark.parametrize(
    ("events", "cost", "tokens_complete"),
    [
        ([], Cost(0, "complete"), False),
        (call(started=start(code_side=True)), Cost(0, "complete"), True),
        (call(outcome="error", status=401), Cost(0, "complete"), True),
        ([start()], Cost(None, "unknown"), False),
        (call(usage(model="other")), Cost(None, "unknown"), True),
        (call(usage(0, 0, model="other")), Cost(0, "complete"), True),
        (call(usage(), usage(model="other")), Cost(Decimal("0.00375"), "lower_bound"), True),
        (
            [*call(usage()), UnknownEvent(stored_type="x.y")],
            Cost(Decimal("0.00375"), "lower_bound"),
            False,
        ),
        (
            [*call(usage()), LossRecorded(lines=1, detail="")],
            Cost(Decimal("0.00375"), "lower_bound"),
            False,
        ),
    ],
)
def test_the_basis_of_a_cost(events, cost, tokens_complete):
    money = view(events)
    assert (money.cost, money.tokens_complete) == (cost, tokens_complete)


@pytest.mark.parametrize(
    ("code", "basis"), [("bad_hash", "lower_bound"), ("torn_tail", "complete")]
)
def test_damage_makes_a_total_a_floor(code, basis):
    entries = [*stamped(call(usage())), Problem("runs/a", 3, 0, code, "")]
    assert economics(tally("runs/a", entries, rates())).cost.basis == basis


def test_each_request_is_priced_by_its_own_context_size():
    long = Prices(above_tokens=200_000, input=Decimal(6), output=Decimal(0))
    own = [replace(RATE, prices=(PRICES, long))]
    assert view(call(usage(200_000, 0)), call(usage(200_000, 0)), own=own).cost.usd == Decimal(
        "1.2"
    )
    assert view(call(usage(200_001, 0)), own=own).cost.usd == Decimal("1.200006")


def test_cache_lifetimes_and_searches_have_their_own_prices():
    own = [
        replace(
            RATE, prices=(replace(PRICES, cache_write_1h=Decimal(6), web_searches=Decimal(10)),)
        )
    ]
    used = usage(0, 0, cache_write=3_000_000, cache_write_1h=1_000_000, web_searches=2)
    assert view(call(used), own=own).cost.usd == Decimal("13.52")
    floor = view(call(used))
    assert floor.cost == Cost(Decimal("7.5"), "lower_bound")
    assert floor.unpriced[0].reason.endswith("no price for cache_write_1h, web_searches")


def test_own_rates_come_before_recorded_ones_and_those_before_the_catalogue():
    def at(dollars):
        return replace(RATE, prices=(Prices(input=Decimal(dollars)),))

    def cost(recorded, own):
        events = stamped([RateRecorded(rate=rate) for rate in recorded], call(usage(1_000_000, 0)))
        return economics(tally("runs/a", events, Rates(lambda key: at(1), own))).cost.usd

    expired = replace(at(3), last_day=date(2026, 6, 20))
    assert [cost([], []), cost([at(2)], []), cost([at(2)], [at(3)]), cost([], [expired])] == [
        1,
        2,
        3,
        1,
    ]


def test_a_correction_takes_back_what_it_replaces():
    started, before = stamped(call(outcome="timeout"))
    after = call(usage(), started=started)[1]
    mend = DispatchCorrected(started=started, before=before, after=after, author="A", reason="log")
    for events in ([started, before, mend], [started, mend]):
        assert economics(tally("runs/a", events, rates())) == view(call(usage()))


def test_retry_waste_is_what_failed_and_unused_attempts_cost():
    money = view(call(usage(), outcome="discarded"), call(outcome="timeout"), call(usage()))
    assert money.retry_waste.dispatches["total"] == 2
    assert money.retry_waste.cost == Cost(Decimal("0.00375"), "lower_bound")


def test_subscription_use_is_apart_from_what_is_billed_per_token():
    agent = start(engine="anthropic-agent", billing="subscription")
    billing = view(
        call(usage(), started=agent), call(usage(2000, 100), started=start(billing="api-key"))
    ).billing
    assert (billing.subscription_list_value.usd, billing.per_token.usd) == (
        Decimal("0.00375"),
        Decimal("0.0075"),
    )
    assert (billing.vendors, billing.mixed_vendors, billing.mixed_modes) == (
        ["anthropic"],
        False,
        True,
    )


def test_an_unknown_engine_blocks_the_claim_of_one_vendor():
    billing = view(call(usage()), call(usage(), started=start(engine="anthropic-ish"))).billing
    assert (billing.unknown_engines, billing.mixed_vendors) == (["anthropic-ish"], None)


def test_days_are_utc_and_both_ends_count():
    calls = [
        call(usage(), started=start(called_at=NOON + timedelta(hours=h)))
        for h in (-13, -12, 35, 36)
    ]
    money = view(*calls, by=["day"], first_day=date(2026, 6, 21), last_day=date(2026, 6, 22))
    assert [(g.key, g.dispatches["total"]) for g in money.groups] == [
        ("2026-06-21", 1),
        ("2026-06-22", 1),
    ]


def test_the_share_of_a_stage_that_landed():
    def attempt(stage, output, wrote):
        return call(usage(0, output), started=start(stage=stage), wrote_bytes=wrote)

    money = view(
        attempt("a", 100, 0), attempt("a", 100, 900), attempt("a", 50, 400), attempt("b", 9, 0)
    )
    assert [(y.wrote_nothing_tokens, y.landed_share, y.reason) for y in money.yields] == [
        (100, 0.4, None),
        (9, None, "no attempt wrote anything"),
    ]


@given(st.lists(any_dispatch(), max_size=12))
def test_the_classes_sum_to_the_total(calls):
    counts = view(*calls).dispatches
    assert sum(counts[name] for name in CLASSES) == counts["total"] == len(calls)


@given(tallies, st.sampled_from(list(GROUPINGS)))
def test_every_grouping_sums_to_the_total(parts, by):
    money = economics(merge_tallies(parts), by=[by])
    for name, total in money.dispatches.items():
        assert sum(group.dispatches[name] for group in money.groups) == total
    for name, total in money.tokens.items():
        assert sum(group.tokens[name] for group in money.groups) == total
    assert sum(group.cost.usd or 0 for group in money.groups) == (money.cost.usd or 0)


@given(tallies)
def test_merging_is_associative(parts):
    a, b, c = parts
    assert merge_tallies([merge_tallies([a, b]), c]) == merge_tallies([a, merge_tallies([b, c])])
    assert economics(merge_tallies([c, a, b])) == economics(merge_tallies(parts))


@pytest.mark.parametrize("ended", [True, False])
def test_a_correction_is_priced_as_its_dispatch_was_whatever_is_recorded_later(ended):
    def recorded(dollars):
        return RateRecorded(rate=replace(RATE, prices=(Prices(input=Decimal(dollars)),)))

    def mend(dispatch, tokens):
        after = replace(dispatch.ended, usage=(usage(tokens, 0),), usage_final=True)
        return DispatchCorrected(
            started=dispatch.started, before=dispatch.ended, after=after, author="A", reason="log"
        )

    events = stamped(recorded(1), call(usage(1_000_000, 0))[: 1 + ended])
    for dollars, tokens in ((10, 2_000_000), (100, 3_000_000)):
        later = (recorded(dollars), call(usage(1_000_000, 0)), mend(dispatches(events)[0], tokens))
        events = stamped(events, *later)
    unlisted = Rates(lambda key: "nobody lists it")
    assert economics(tally("runs/a", events, unlisted)).cost == Cost(113, "complete")
    assert sorted(
        each.dispatch.cost.usd
        for each in exported(fold(events, Corrections()), priced(events, unlisted))
    ) == [
        3,
        10,
        100,
    ]


def test_long_lived_cache_writes_alone_are_not_nothing():
    assert view(call(usage(0, 0, cache_write_1h=5))).cost == Cost(None, "unknown")


@given(st.lists(any_dispatch(), max_size=6))
def test_economics_the_export_and_the_budget_agree_on_what_was_spent(calls):
    events = stamped(*calls)
    budget = Budget(None, Decimal(0), JobBudget(), rates())
    for event in events:
        budget.step(event)
    rows = list(map(export_row, exported(Corrections(), priced(events, rates()))))
    cost = economics(tally("runs/a", events, rates())).cost
    assert (cost.usd or 0) == sum(row.usd or 0 for row in rows) == budget.spent_usd
    assert (cost.basis == "complete") == all(row.basis == "complete" for row in rows)
