import json

from fakes.cli import runtally
from fakes.wire import tokens

STAGE = "run/_driver/draft.jsonl"


def attempt(number=1, got=100, size=None, **fields):
    return {
        "ts": f"2026-06-21T10:0{number}:00Z",
        "attempt": number,
        "model": "haiku",
        "modelUsed": "claude-haiku-4-5",
        "engine": "anthropic-agent",
        "authMode": "subscription",
        "usage": {"input": 10, "output": got, "cacheRead": 3, "cacheWrite": 2},
        "wall": 1.5,
        "code": 0,
        "wrote": size is not None,
        "output": {"name": "draft.md", "size": size, "present": size is not None},
    } | fields


def test_each_kind_of_row_gets_its_class(load, calls):
    imported = load(
        attempt(),
        attempt(signals={"usageStreamed": True}),
        attempt(usage=None, fail="timeout"),
        attempt(usage={}, modelUsed=""),
        attempt(model="code", modelUsed=None, usage=None),
        attempt(modelUsed="code:render", usage=None),
        attempt(model=None, modelUsed=None, modelActual=None, ts=None),
        {"event": "stage began", "model": None},
        name=STAGE,
    )
    assert [(call.kind, call.model()) for call in calls()] == [
        ("measured", "claude-haiku-4-5"),
        ("streamed", "claude-haiku-4-5"),
        ("unmeasured", "claude-haiku-4-5"),
        ("unmeasured", "haiku"),
        ("code_side", "code"),
        ("code_side", "code:render"),
        ("measured", "anthropic-agent/no-model-reported"),
    ]
    first = calls()[0]
    assert (first.started.stage, first.started.billing) == ("draft", "subscription")
    assert (tokens(first.ended.usage), first.ended.elapsed_ms) == ((10, 3, 2, 100), 1500)
    assert imported.rows["not_calls"] == 1


def test_a_retry_that_is_logged_later_discards_the_attempt_before_it(load, calls):
    load(attempt(), name=STAGE)
    assert [call.wasted for call in calls()] == [False]
    load(attempt(), attempt(2), attempt(1, got=7), name=STAGE)
    assert [call.wasted for call in calls()] == [True, False, False]


def test_a_folder_gives_each_stages_yield_and_retry_waste(journal, tmp_path):
    files = {
        "draft": [attempt(1, 300, fail="missing_file"), attempt(2, 200, size=1000)],
        "check": [attempt(1, 50)],
        "run": [attempt(1, 9999)],
        "old/draft": [attempt(1, 9999)],
    }
    for name, rows in files.items():
        path = tmp_path / "run" / "_driver" / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert (
        runtally("import", tmp_path / "run", "--json", journal=journal).json["rows"]["added"] == 3
    )
    shown = runtally("economics", "--json", journal=journal).json
    assert (shown["tokens"]["output"], shown["retry_waste"]["tokens"]["output"]) == (550, 300)
    yields = [(y["stage"], y["wrote_nothing_tokens"], y["landed_share"]) for y in shown["yields"]]
    assert yields == [("check", 50, None), ("draft", 300, 0.5)]


def test_a_null_input_makes_the_tokens_a_floor(load, calls):
    load({"model": "m", "usage": {"input": None, "output": 5}}, name="run/_driver/draft.jsonl")
    assert [call.kind for call in calls()] == ["streamed"]
