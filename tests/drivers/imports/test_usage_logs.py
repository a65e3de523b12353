import json
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pytest

from fakes.wire import OWN, REAL, tokens
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.prices import load_rates
from runtally.drivers.tables import Spelling
from runtally.journal import BadInput
from runtally.projections.costs import economics, tally
from runtally.projections.money import Cost

TS = "2026-06-21T23:30:00Z"
AT = datetime(2026, 6, 21, 23, 30, tzinfo=UTC)
USAGE = {"input_tokens": 100, "output_tokens": 5}
CLAUDE = {"ts": TS, "model": "claude-haiku-4-5"}
BODIES = [wire for wire in OWN + REAL if not wire.streamed and wire.status == 200]


@pytest.mark.parametrize("wire", BODIES, ids=lambda wire: wire.name)
def test_a_logged_response_gives_the_counts_that_it_gives_on_the_wire(load, calls, wire):
    load({"timestamp": TS, "response": json.loads(wire.body)})
    (call,) = calls()
    facts = wire.facts or {}
    assert tokens(call.ended.usage) == wire.tokens
    assert sum(line.web_searches for line in call.ended.usage) == facts.get("web_searches", 0)
    if provider := facts.get("provider"):
        assert call.started.engine == {"google": "gemini"}.get(provider, provider)


@pytest.mark.parametrize(
    ("row", "counts"),
    [
        ({"created_at": AT.timestamp(), "model_id": "m", "usage_raw": USAGE}, (100, 0, 0, 5)),
        ({"ts": "2026-06-22T01:30+02:00", "message": {"usage": USAGE}}, (100, 0, 0, 5)),
        (CLAUDE | USAGE | {"input": "a prompt", "cache_read_tokens": 40}, (100, 40, 0, 5)),
        (CLAUDE | USAGE | {"model": "gpt-4o", "cache_read_tokens": 40}, (60, 40, 0, 5)),
        (CLAUDE | {"usage": USAGE | {"input_token_details": {"cache_read": 40}}}, (60, 40, 0, 5)),
        (CLAUDE | {"usage": {"input": 9, "output": 5, "cacheWrite": 40}}, (9, 0, 40, 5)),
        (CLAUDE | {"promptTokens": "50", "completionTokens": 5.0}, (50, 0, 0, 5)),
        (CLAUDE | {"usage": json.dumps(USAGE), "score": float("nan")}, (100, 0, 0, 5)),
        (CLAUDE | {"usage": USAGE, "stage": "half \ud83d"}, (100, 0, 0, 5)),
        (CLAUDE | {"usage": {"input_tokens": 0, "output_tokens": 0}}, None),
        (CLAUDE | {"input_tokens": 0, "output_tokens": 0}, None),
        (CLAUDE | {"model": "text-embedding-3-small", "input_tokens": 9}, (9, 0, 0, 0)),
        (CLAUDE | {"usage": {"prompt_tokens": "7", "completion_tokens": "2"}}, (7, 0, 0, 2)),
        (CLAUDE | {"usage": None}, None),
        (CLAUDE | {"usage": {}}, None),
    ],
)
def test_fields_are_found_by_their_usual_names(load, calls, row, counts):
    load(row)
    (call,) = calls()
    kind = "measured" if counts else "unmeasured"
    assert (call.at, call.kind, tokens(call.ended.usage)) == (AT, kind, counts)


def test_other_names_are_given_with_map(load, calls):
    row = {"meta": {"when": TS}, "llm": "llama", "sent": 90, "hits": 30, "got": 4}
    names = {"time": "meta.when", "model": "llm", "cache_read": "hits", "output": "got"}
    load(row, names=names | {"prompt": "sent"}, engine="groq", billing="cloud", stage="eval")
    (call,) = calls()
    assert (call.model(), tokens(call.ended.usage)) == ("llama", (60, 30, 0, 4))
    started = call.started
    assert (started.engine, started.billing, started.stage) == ("groq", "cloud", "eval")


@pytest.mark.parametrize(
    ("row", "hints", "said"),
    [
        (CLAUDE | {"spent": 9}, {}, "with --map"),
        (CLAUDE | USAGE, {"names": {"model": "llm"}}, "has 'llm'"),
        (CLAUDE | USAGE | {"model": "llama", "cache_read": 4}, {}, "--map prompt=input_tokens"),
        (CLAUDE | USAGE | {"cache_hit_tokens": 4}, {}, "--map cache_read="),
        (CLAUDE | USAGE | {"ts": "03/04/2026"}, {}, "--date-order"),
        (CLAUDE | USAGE | {"ts": "soon"}, {}, "line 1: its time is 'soon'"),
        ("date,model,input_tokens,num_model_requests", {}, "runtally reconcile"),
        ("at,dispatch_id,dispatch_class,model,input,output,basis", {}, "runtally merge"),
        (CLAUDE | USAGE | {"input_tokens": -5}, {}, "input_tokens is not a count"),
        ("", {}, "no rows"),
    ],
)
def test_a_log_that_could_be_misread_is_refused_whole(load, journal, row, hints, said):
    with pytest.raises(BadInput, match=said):
        load(row, **hints)
    assert not journal.root.exists()


def test_the_date_order_settles_an_ambiguous_time(load, calls):
    load(CLAUDE | USAGE | {"ts": "03/04/2026"}, spelling=Spelling("dmy"))
    assert str(calls()[0].day) == "2026-04-03"


def test_unreadable_lines_are_named_and_the_rest_are_kept(load, journal):
    rows = ['{"ts": "2026', "[]", CLAUDE | USAGE | {"output_tokens": -1}, USAGE]
    imported = load(CLAUDE | USAGE, *rows, {"ts": TS, "user": "a private prompt"})
    assert [each.line for each in imported.unreadable] == [2, 3, 4, 5]
    assert (imported.rows["added"], imported.rows["not_calls"]) == (1, 1)
    assert "private" not in journal.path(f"runs/{imported.run_id}").read_text()


def test_a_table_saved_another_way_is_the_same_log(load, calls, journal, tmp_path):
    header = ["timestamp", "model", "input_tokens", "cache_read_input_tokens", "output_tokens"]
    load(",".join(header), f"{TS},claude-haiku-4-5,1200,30,5", f"{TS},gpt-4o,,,", name="a.csv")
    saved = tmp_path / "b.csv"
    saved.write_text(
        "Usage\r\n\r\nModel;Output Tokens;Timestamp;Input Tokens;Cache read input tokens\r\n"
        "claude-haiku-4-5;5;21.06.2026 23:30;1.200;30\r\nTotal;5;;1.200;30\r\n",
        encoding="utf-16",
    )
    book = openpyxl.Workbook()
    book.active.append(header)
    book.active.append([AT.replace(tzinfo=None), "claude-haiku-4-5", 1200, 30, 5])
    book.save(tmp_path / "c.xlsx")
    for path in saved, tmp_path / "c.xlsx":
        rows = import_log(journal, path, ImportOptions()).rows
        assert {kind: count for kind, count in rows.items() if count} == {"known": 1}
    assert [tokens(call.ended.usage) for call in calls()] == [(1200, 30, 0, 5), None]


@pytest.mark.parametrize("name", ["log.jsonl", "run/_driver/draft.jsonl"])
@pytest.mark.parametrize(
    ("times", "day"),
    [
        (["03/04/2026", "13/04/2026"], "2026-04-03"),
        (["03/04/2026", "03/14/2026"], "2026-03-04"),
        (["03.04.2026"], "2026-04-03"),
    ],
)
def test_the_other_rows_settle_an_ambiguous_time(load, calls, name, times, day):
    load(*(CLAUDE | {"ts": ts, "usage": {"input": 1, "output": 1}} for ts in times), name=name)
    assert str(calls()[0].day) == day


def test_rows_that_disagree_settle_nothing(load):
    with pytest.raises(BadInput, match="--date-order"):
        load(*(CLAUDE | USAGE | {"ts": ts} for ts in ("03/04/2026", "13/04/2026", "04/13/2026")))


def test_a_days_subtotal_is_not_a_call(load):
    rows = (
        "date,model,input_tokens,output_tokens",
        "2026-06-21,gpt-4o,1,2",
        "2026-06-21,Total,1,2",
    )
    assert load(*rows, name="log.csv").rows["added"] == 1


def cost_in(journal):
    [stream] = journal.streams()
    return economics(tally(stream, journal.read(stream), load_rates())).cost


@pytest.mark.parametrize(
    ("model", "requests", "sent", "cost"),
    [
        ("gemini-2.5-pro", 1, 400_000, Cost(Decimal(1), "complete")),  # one long prompt
        ("gemini-2.5-pro", 40, 400_000, Cost(Decimal("0.5"), "lower_bound")),
        ("gemini-2.5-pro", 40, 100_000, Cost(Decimal("0.125"), "complete")),
        ("gemini-2.5-pro", "", 4_000_000, Cost(Decimal(5), "lower_bound")),
        ("gpt-4o", 40, 400_000, Cost(Decimal(1), "complete")),
    ],
)
def test_a_days_sum_is_not_priced_as_one_long_prompt(load, journal, model, requests, sent, cost):
    rows = f"2026-06-21,{model},{requests},{sent},0", f"2026-06-22,{model},0,0,0"
    load("date,model,requests,input_tokens,output_tokens", *rows, name="days.csv")
    assert cost_in(journal) == cost


@pytest.mark.parametrize(
    ("logged", "hints", "basis", "warned"),
    [
        (0.0026, {}, "complete", False),
        (0.003, {}, "complete", False),  # rounded
        ("$0.05", {}, "lower_bound", True),
        (0.05, {"ignored": ("cost",)}, "complete", False),
        (0.0013, {}, "complete", True),
        ("n/a", {}, "complete", False),
    ],
)
def test_a_rows_own_cost_checks_ours(load, journal, logged, hints, basis, warned):
    row = {"ts": TS, "model": "gpt-4o", "input_tokens": 1000, "output_tokens": 10}
    imported = load(row | {"cost_usd": logged}, **hints)
    assert (cost_in(journal), bool(imported.warnings)) == (Cost(Decimal("0.0026"), basis), warned)
