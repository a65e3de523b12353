import json
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest

from fakes.month import COST, HAIKU, TOKENS, bill, costs, write_csv, write_json
from fakes.samples import SAMPLES, needs_samples
from runtally.journal import BadInput

JUNE_21 = 1782000000
REAL = SAMPLES / "statements"


def told(read):
    return {(x.model, x.token_type): x.usd if x.usd is not None else x.counts for x in read.lines}


def page(day, *results, more=False):
    times = {"starting_at": f"2026-06-{day}T00:00:00Z", "ending_at": f"2026-06-{day + 1}T00:00:00Z"}
    return {"data": [times | {"results": list(results)}], "has_more": more}


def cents(amount, **more):
    return {"currency": "USD", "amount": amount, "model": None, "token_type": None} | more


def test_rows_with_the_same_dimensions_are_added_and_so_is_their_rounding(tmp_path):
    (line,) = bill(costs(tmp_path / "c.csv", (21, "output", "16.5"), (21, "output", "16.5"))).lines
    assert (line.model, line.usd, line.rounding_usd) == ("claude-haiku-4-5", 33, Decimal("0.01"))


def test_a_workbook_gives_the_lines_of_the_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(COST)
    book.active.append([date(2026, 6, 21), "Claude Haiku 4.5", "Default", "ours", "output", 16.5])
    book.save(tmp_path / "c.xlsx")
    clean = costs(tmp_path / "c.csv", (21, "output", "16.50"))
    assert bill(tmp_path / "c.xlsx").lines == bill(clean).lines


@pytest.mark.parametrize(
    ("shown", "called"),
    [
        ("Claude Opus 4", "claude-opus-4-0"),
        ("Claude Opus 4", "claude-opus-4-20250514"),
        ("Claude Sonnet 3.7", "claude-3-7-sonnet-latest"),
        ("Claude Sonnet 3.5 2024-10-22", "claude-3-5-sonnet-20241022"),
    ],
)
def test_a_display_name_and_an_id_are_one_model(tmp_path, shown, called):
    rows = (["2026-06-21", name, "", "", "output", "1"] for name in (shown, called))
    assert len(bill(write_csv(tmp_path / "c.csv", COST, *rows)).lines) == 1


def test_the_console_token_csv(tmp_path):
    header = [*TOKENS, "usage_input_tokens_cache_write_1h", "web_search_count"]
    read = told(bill(write_csv(tmp_path / "t.csv", header, ["2026-06-21", HAIKU, 5, 7, 9, "--"])))
    found = {kind: counts[0] for (_, kind), counts in read.items() if any(counts)}
    assert found == {"input": 5, "output": 7, "cache_write_1h": 9}


def test_anthropics_cost_report_is_in_cents(tmp_path):
    write = cents("123.45", model=HAIKU, token_type="cache_creation.ephemeral_1h_input_tokens")
    search = cents("100", cost_type="web_search")
    read = bill(write_json(tmp_path / "r.json", page(21, write, search)))
    assert told(read) == {
        ("claude-haiku-4-5", "cache_write_1h"): Decimal("1.2345"),
        (None, "web_searches"): 1,
    }
    assert read.lines[0].rounding_usd == Decimal("0.00005")


def test_anthropics_usage_report(tmp_path):
    result = {
        "uncached_input_tokens": 1,
        "cache_read_input_tokens": 2,
        "cache_creation": {"ephemeral_5m_input_tokens": 3, "ephemeral_1h_input_tokens": 4},
        "output_tokens": 5,
        "server_tool_use": {"web_search_requests": 6},
    }
    read = bill(write_json(tmp_path / "r.json", page(21, result)))
    kinds = ["input", "cache_read", "cache_write", "cache_write_1h", "output", "web_searches"]
    assert told(read) == {(None, kind): (n,) for n, kind in enumerate(kinds, 1)}


def test_openais_costs_keep_every_digit_as_csv_and_as_json(tmp_path):
    long = "1." + "1" * 36
    items = {"gpt-4o-2024-08-06, cached input": long, "batch | gpt-4o, output": "0E-6176"}
    header = ["start_time", "end_time", "amount_value", "amount_currency", "line_item"]
    rows = [[JUNE_21, JUNE_21 + 86400, usd, "usd", item] for item, usd in items.items()]
    idle = [JUNE_21 + 86400, JUNE_21 + 2 * 86400, "", "", ""]
    read = bill(write_csv(tmp_path / "c.csv", header, *rows, idle))
    assert told(read) == {("gpt-4o", "cache_read"): Decimal(long), ("gpt-4o", "output"): 0}
    assert read.covers[0].last_day == date(2026, 6, 22)
    results = [{"amount": {"value": f"<{usd}>"}, "line_item": item} for item, usd in items.items()]
    bucket = {"start_time": JUNE_21, "end_time": JUNE_21 + 86400, "results": results}
    text = json.dumps({"data": [bucket]}).replace('"<', "").replace('>"', "")
    (tmp_path / "c.json").write_text(text, encoding="utf-16")
    assert bill(tmp_path / "c.json").lines == read.lines


def test_openais_input_includes_the_cache(tmp_path):
    header = ["start_time", "input_tokens", "input_cached_tokens", "input_cache_write_tokens"]
    read = told(bill(write_csv(tmp_path / "u.csv", header, [JUNE_21, "4761.0", "700.0", "61.0"])))
    assert read[None, "input"] == (4000,)


def test_has_more_is_refused_until_the_next_page_is_given(tmp_path):
    first, last = page(21, cents("100"), more=True), page(22)
    one, two = write_json(tmp_path / "1.json", first), write_json(tmp_path / "2.json", last)
    with pytest.raises(BadInput, match="has_more, and the page from 2026-06-22"):
        bill(one)
    with pytest.raises(BadInput, match="has_more"):
        bill(one, write_json(tmp_path / "3.json", page(23, cents("5"))))
    (tmp_path / "both.json").write_text(f"{json.dumps(first)}\n{json.dumps(last)}")
    listed = write_json(tmp_path / "list.json", [first, last])
    assert bill(two, one).lines == bill(tmp_path / "both.json").lines == bill(listed).lines != ()
    with pytest.raises(BadInput, match="twice"):
        bill(write_json(listed, [first, last, last]))


def test_files_that_overlap_are_refused(tmp_path):
    a = costs(tmp_path / "a.csv", (20, "output", "1"), (21, "output", "1"))
    b = costs(tmp_path / "b.csv", (21, "output", "1"), (22, "output", "1"))
    for other in (a, b, write_json(tmp_path / "r.json", page(21, cents("100")))):
        with pytest.raises(BadInput, match="overlap"):
            bill(a, other)
    assert len(bill(a, costs(b, (21, "output", "1"), key="theirs")).lines) == 3
    assert len(bill(a, costs(b, (22, "output", "1"))).lines) == 3


def test_another_currency_is_refused(tmp_path):
    with pytest.raises(BadInput, match="bucket 1 is in EUR"):
        bill(write_json(tmp_path / "r.json", page(21, cents("1", currency="eur"))))


def test_a_filter_that_can_choose_nothing_says_why(tmp_path):
    path = costs(tmp_path / "c.csv", (21, "output", "1"))
    with pytest.raises(BadInput, match="The rows have: ours"):
        bill(path, key=["our"])
    with pytest.raises(BadInput, match="names no project"):
        bill(path, project=["ours"])
    with pytest.raises(BadInput, match="run from 2026-06-21 to 2026-06-21"):
        bill(path, first_day=date(2026, 7, 1))


def test_a_row_with_no_amount_is_not_zero(tmp_path):
    with pytest.raises(BadInput, match="line 2: it has no cost_usd"):
        bill(costs(tmp_path / "c.csv", (21, "output", "")))


@pytest.mark.parametrize(
    "text", ["", "a,b\n1,2\n", "[1]", '{"data": 3}', '{"data": [', "[" * 10**5]
)
def test_what_is_no_statement_is_refused(tmp_path, text):
    (tmp_path / "x").write_text(text)
    with pytest.raises(BadInput, match=r"columns of|not whole JSON"):
        bill(tmp_path / "x")


def test_a_day_that_had_not_ended_is_warned_of(tmp_path):
    today = datetime.now(UTC).date()
    path = write_csv(tmp_path / "c.csv", COST, [today, HAIKU, "", "", "output", "1"])
    assert f"{today} had not ended" in bill(path).statements[0].warnings[0]
    assert not bill(costs(path, (21, "output", "1"))).statements[0].warnings


@needs_samples
def test_the_real_openai_usage():
    read = told(bill(REAL / "openai_usage.json", project=["proj_REDACTED"]))
    found = {kind: n for (model, kind), (n,) in read.items() if n and model == "gpt-4o-mini"}
    assert found == {"input": 1721, "output": 1494, "requests": 8}


@needs_samples
def test_the_real_openrouter_activity():
    lines = bill(REAL / "openrouter_activity.csv").lines
    assert (len(lines), sum(line.usd for line in lines)) == (5, Decimal("0.022408"))
    assert (lines[1].day, lines[1].counts) == (date(2026, 8, 24), (634, 35351, 647))


@needs_samples
def test_the_real_focus_file():
    lines = bill(REAL / "focus.csv").lines
    assert sum(line.usd for line in lines) == Decimal("-2.3425524601")
    assert [line.usd for line in lines if line.token_type == "credit"] == [Decimal("-2.6137")]
    assert sum(x.usd for x in bill(REAL / "focus.csv", provider=["oracle"]).lines) == Decimal(
        "0.284"
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (TOKENS, ["2026-06-21", HAIKU, "", 7]),
        (TOKENS, ["2026-06-21", HAIKU, 5, "n/a"]),
        (["start_time", "input_tokens", "output_tokens"], [JUNE_21, 5, ""]),
    ],
)
def test_a_missing_input_or_output_count_is_not_zero(tmp_path, header, row):
    with pytest.raises(BadInput, match=r"line 2: it has no \w*(in|out)put"):
        bill(write_csv(tmp_path / "t.csv", header, row))


def test_a_dash_is_a_count_of_zero(tmp_path):
    read = told(bill(write_csv(tmp_path / "t.csv", TOKENS, ["2026-06-21", HAIKU, 5, "--"])))
    assert read["claude-haiku-4-5", "output"] == (0,)


@pytest.mark.parametrize("label", ["Total", "Subtotal:", "Daily total"])
def test_a_days_subtotal_is_not_billed_again(tmp_path, label):
    charge = ["2026-06-21", HAIKU, "Default", "Total", "output", "2"]
    read = bill(write_csv(tmp_path / "c.csv", COST, charge, ["2026-06-21", label, "", "", "", "2"]))
    assert [line.usd for line in read.lines] == [2]


@pytest.mark.parametrize("start", [JUNE_21, "2026-06-21"])
def test_a_project_whose_name_has_total_in_it_is_billed(tmp_path, start):
    header = ["start_time", "amount_value", "amount_currency", "project_name"]
    rows = ([start, "2", "usd", name] for name in ("Total Recall", "zero sum", "other"))
    assert [line.usd for line in bill(write_csv(tmp_path / "c.csv", header, *rows)).lines] == [6]


def test_a_last_row_with_no_label_is_a_total_only_if_it_adds_up(tmp_path):
    rows = [["2026-06-21", HAIKU, "", "", "output", usd] for usd in ("1.25", "2.50")]
    summed = write_csv(tmp_path / "c.csv", COST, *rows, [], [*[""] * 5, "$3.75"])
    assert [line.usd for line in bill(summed).lines] == [Decimal("3.75")]
    with pytest.raises(BadInput, match="line 4: it has no usage_date_utc"):
        bill(write_csv(summed, COST, *rows, [*[""] * 5, "4"]))
    twice = write_csv(summed, ["start_time", "amount_value"], [JUNE_21, 2], [JUNE_21, 2])
    assert [line.usd for line in bill(twice).lines] == [4]


def test_money_for_a_key_whose_tokens_are_missing_is_warned_of(tmp_path):
    rows = (["2026-06-21", HAIKU, "", key, "output", "1"] for key in ("ours", "theirs"))
    cost = write_csv(tmp_path / "c.csv", COST, *rows)
    tokens = write_csv(
        tmp_path / "t.csv", [*TOKENS, "api_key"], ["2026-06-21", HAIKU, 0, 1, "ours"]
    )
    assert "key theirs, and t.csv has no tokens" in bill(cost, tokens).statements[0].warnings[0]
    assert not bill(cost, tokens, key=["ours"]).statements[0].warnings
