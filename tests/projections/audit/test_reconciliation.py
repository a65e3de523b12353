import pickle
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.month import HAIKU, TOKENS, bill, call, catalogue, costs, reconciled, record, write_csv
from runtally.journal.events import Coverage
from runtally.projections.audit import Scope, books_of
from runtally.projections.audit._reconciliation import reconciliation
from runtally.projections.costs import Rates, merge_tallies, tally

MILLION = 10**6
NOON = "2026-06-21T12:00"
JUNE_21 = 1782000000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "statement.csv"


def verdicts(view):
    return [(line.verdict, line.unexplained_usd) for line in view.lines]


@pytest.mark.parametrize(
    ("tokens", "rows", "verdict"),
    [(1_005_000, 1, "match"), (1_005_001, 1, "unexplained"), (1_010_000, 2, "match")],
)
def test_a_line_matches_within_half_a_cent_for_each_row(journal, path, tokens, rows, verdict):
    record(journal, call(NOON, tokens))
    costs(path, *[(21, "input_no_cache", f"{1 / rows:.2f}")] * rows)
    assert [line.verdict for line in reconciled(journal, path).lines] == [verdict]


def test_gaps_in_both_directions_do_not_cancel(journal, path):
    record(journal, call(NOON, MILLION))
    view = reconciled(journal, costs(path, (21, "output", "1.00")))
    assert verdicts(view) == [("not_billed", 1), ("not_journalled", 1)]
    assert (view.gap_usd, view.unexplained_usd) == (0, 2)


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (call(), "unmeasured"),
        (call()[:1], "unmeasured"),
        (call(NOON, 1, ended={"usage_final": False}), "streamed"),
        (call(ended={"status": 429}), "unexplained"),
        (call(model="claude-opus-4-8"), "unexplained"),
        (call("2026-06-22T12:00"), "unexplained"),
    ],
)
def test_a_likely_cause_is_named_and_explains_nothing_away(journal, path, other, verdict):
    record(journal, call(NOON, MILLION), other)
    (line,) = reconciled(journal, costs(path, (21, "input_no_cache", "3.00"))).lines
    assert (line.verdict, round(line.unexplained_usd, 2)) == (verdict, 2)


def test_unknown_usage_cannot_explain_a_bill_that_is_too_low(journal, path):
    record(journal, call(NOON, 3 * MILLION), call())
    view = reconciled(journal, costs(path, (21, "input_no_cache", "1.00")))
    assert verdicts(view) == [("unexplained", 2)]


def test_only_the_statements_provider_and_days_are_compared(journal, path):
    others = [{"engine": e} for e in ("simulated", "openai", "odd")]
    others += [{"billing": mode} for mode in ("subscription", "cloud")]
    calls = [call(NOON, MILLION, **other) for other in [{}, *others]]
    record(journal, *calls, call("2026-06-20T12:00", MILLION))
    view = reconciled(journal, costs(path, (21, "input_no_cache", "1.00")))
    assert (verdicts(view), view.journal_usd) == ([("match", 0)], 1)
    aside = {"simulated", "openai", "engine odd", "subscription", "cloud", "other days"}
    assert view.not_compared == dict.fromkeys(aside, 1)


@pytest.mark.parametrize(
    ("tokens", "usd", "expected"),
    [
        (MILLION, "1.00", ("match", 0)),
        (MILLION, "2.00", ("rate", 0)),
        (9, "1.00", ("unexplained", 0)),
    ],
)
def test_tokens_are_compared_before_money(journal, path, tmp_path, tokens, usd, expected):
    record(journal, call(NOON, MILLION))
    counts = write_csv(tmp_path / "tokens.csv", TOKENS, ["2026-06-21", HAIKU, tokens, 0])
    view = reconciled(journal, costs(path, (21, "input_no_cache", usd)), counts)
    assert (verdicts(view), view.journal_usd) == ([expected], 1)


@pytest.mark.parametrize(
    ("at", "billed", "expected"),
    [
        ("23:59", "1.00", [("midnight", 0), ("midnight", 0)]),
        ("23:59", "0.50", [("midnight", 1), ("midnight", Decimal("0.5"))]),
        ("12:00", "1.00", [("unexplained", 1), ("not_journalled", 1)]),
    ],
)
def test_midnight_accounts_only_for_gaps_that_cancel(journal, path, at, billed, expected):
    record(journal, call(NOON, MILLION), call(f"2026-06-21T{at}", MILLION))
    costs(path, (21, "input_no_cache", "1.00"), (22, "input_no_cache", billed))
    assert verdicts(reconciled(journal, path)) == expected


def test_unpriced_usage_is_not_zero_and_does_not_match(journal, path):
    record(journal, call(NOON, 5, model="unlisted"))
    header = ["usage_date_utc", "model", "token_type", "cost_usd"]
    view = reconciled(journal, write_csv(path, header, ["2026-06-21", "unlisted", "input", "0"]))
    assert (view.lines[0].verdict, view.journal_usd) == ("unpriced", None)


def test_credits_and_tax_are_their_own_lines(journal, path):
    record(journal, call(NOON, MILLION, billing="cloud"))
    header = ["ChargePeriodStart", "ChargeCategory", "BilledCost", "BillingCurrency"]
    rows = ([NOON, *row, "USD"] for row in [("Usage", 1), ("Credit", -1), ("Tax", "0.2")])
    view = reconciled(journal, write_csv(path, header, *rows))
    assert verdicts(view) == [("match", 0), ("credit", 0), ("tax", 0)]
    assert (view.billed_usd, view.open) == (Decimal("0.2"), 2)


@pytest.mark.parametrize(("requests", "verdict"), [(2, "unmeasured"), (1, "unexplained")])
def test_the_request_count_checks_unmeasured_dispatches(journal, path, tmp_path, requests, verdict):
    gpt = {"engine": "openai", "model": "gpt-4o"}
    record(journal, call(NOON, MILLION, **gpt), call(**gpt))
    header = ["start_time", "model", "num_model_requests", "input_tokens"]
    write_csv(path, header, [JUNE_21, "gpt-4o-2024-08-06", requests, 2 * MILLION])
    alone = reconciled(journal, path)
    assert (verdicts(alone), alone.billed_usd, alone.journal_usd) == ([(verdict, None)], None, 1)
    ungrouped = write_csv(tmp_path / "cost.csv", ["start_time", "amount_value"], [JUNE_21, "2.0"])
    both = reconciled(journal, path, ungrouped)
    assert (both.billed_usd, both.journal_usd, both.unexplained_usd) == (2, 1, 1)


def activity(path, *rows):
    header = ["created_at", "model_permaslug", "generation_id", "cost_total", "tokens_prompt"]
    return write_csv(path, [*header, "tokens_completion"], *([NOON, "a/b", *r, 0] for r in rows))


def routed(name, at=NOON, tokens=MILLION, **ended):
    return call(at, tokens, engine="openrouter", model="a/b", ended={"response_id": name} | ended)


def test_requests_are_matched_by_id(journal, path):
    reported = routed("2", reported_usd=Decimal(3))
    record(journal, routed("1", "2026-06-20T23:59"), reported, routed("3"), routed("4", tokens=0))
    record(journal, routed("6"))
    activity(path, *((n, usd, MILLION) for n, usd in enumerate([1, 3, 2, 1, 1], 1)))
    found = [line.verdict for line in reconciled(journal, path).lines]
    assert found == ["match", "match", "rate", "unmeasured", "not_journalled", "not_billed"]


def test_requests_are_pooled_where_the_journal_has_no_ids(journal, path):
    record(journal, routed(None), routed(None))
    view = reconciled(journal, activity(path, ("1", 1, MILLION), ("2", 1, MILLION)))
    assert verdicts(view) == [("match", 0)]


CALLS = st.lists(
    st.builds(
        call,
        st.sampled_from([NOON, "2026-06-21T23:58", "2026-06-22T00:01"]),
        st.integers(0, MILLION),
        st.integers(0, MILLION),
        model=st.sampled_from([HAIKU, "claude-opus-4-8"]),
    ),
    max_size=4,
)


@settings(max_examples=50)
@given(st.tuples(CALLS, CALLS, CALLS))
def test_books_pickle_merge_in_any_grouping_and_agree_with_economics(path, streams):
    june = Coverage(
        provider="anthropic", first_day=date(2026, 6, 21), last_day=date(2026, 6, 22), money=True
    )
    parts, output = [], 0
    for number, calls in enumerate(streams):
        events, rates = [event for events in calls for event in events], Rates(catalogue)
        parts.append(pickle.loads(pickle.dumps(tally(f"runs/{number}", events, rates))))
        output += sum(s.input + 5 * s.output for s in tally("s", events, rates).rows.values())
    a, b, c = parts
    books = books_of(merge_tallies([merge_tallies([a, b]), c]), Scope([june]))
    assert books == books_of(merge_tallies([a, merge_tallies([b, c])]), Scope([june]))
    view = reconciliation(bill(costs(path, (21, "output", "1"), (22, "output", "2"))), books)
    assert (
        view.journal_usd == sum(day.journal_usd for day in view.days) == Decimal(output) / MILLION
    )
    assert view.gap_usd == 3 - view.journal_usd


def test_midnight_cannot_move_a_call_to_the_day_that_it_is_journalled_on(journal, path):
    record(journal, call("2026-06-21T23:59", MILLION), call("2026-06-22T12:00", 2 * MILLION))
    costs(path, (21, "input_no_cache", "2.00"), (22, "input_no_cache", "1.00"))
    assert verdicts(reconciled(journal, path)) == [("unexplained", 1), ("unexplained", 1)]


def test_one_gap_cannot_account_for_the_gaps_on_both_sides_of_it(journal, path):
    record(journal, call("2026-06-21T23:59", MILLION), call("2026-06-23T00:01", MILLION))
    costs(path, *((day, "input_no_cache", usd) for day, usd in [(21, 0), (22, 1), (23, 0)]))
    assert verdicts(reconciled(journal, path)) == [("midnight", 1)] * 3


def test_a_request_with_no_count_is_compared_by_its_money(journal, path):
    record(journal, routed("1"))
    (line,) = reconciled(journal, activity(path, ("1", 1, ""))).lines
    assert (line.verdict, line.billed_tokens) == ("match", None)


@pytest.mark.parametrize(
    ("other", "basis"),
    [
        (call(NOON, 1), "complete"),
        (call("2026-06-22T12:00", 1, ended={"usage_final": False}), "complete"),
        (call(), "lower_bound"),
        (call(NOON, 1, ended={"usage_final": False}), "lower_bound"),
        (call(NOON, 1, model="unlisted"), "lower_bound"),
    ],
)
def test_the_journals_total_says_when_it_is_a_floor(journal, path, other, basis):
    record(journal, call(NOON, MILLION), other)
    assert reconciled(journal, costs(path, (21, "input_no_cache", "1.00"))).basis == basis


@pytest.mark.parametrize(("tokens", "verdict"), [(MILLION, "rate"), (5, "unexplained")])
def test_grouped_tokens_are_a_lead_for_ungrouped_money(journal, path, tmp_path, tokens, verdict):
    record(journal, call(NOON, MILLION, engine="openai", model="gpt-4o"))
    write_csv(path, ["start_time", "model", "input_tokens"], [JUNE_21, "gpt-4o", tokens])
    ungrouped = write_csv(tmp_path / "cost.csv", ["start_time", "amount_value"], [JUNE_21, "2.0"])
    assert verdicts(reconciled(journal, path, ungrouped))[0] == (verdict, 1)
