"""Trying an import first, taking one back, and the flags that its messages suggest."""

import json
import re
import shlex
from datetime import date
from decimal import Decimal

import pytest

from fakes.answers import CHAT, answered
from fakes.cli import runtally
from fakes.month import costs
from runtally.drivers.imports import undo_import
from runtally.drivers.integrity import verify
from runtally.journal import BadInput
from runtally.projections.costs import MISCOUNTED

WHO = {"author": "A", "reason": "Wrong flags"}
BY = ("--author", "A", "--reason", "Wrong flags")
ID = "chatcmpl-0123456789abcdef"


def row(got=20_000, **more):
    usage = {"input_tokens": 100_000, "output_tokens": got}
    return {"ts": "2026-06-10T10:00:00Z", "model": "claude-haiku-4-5", "usage": usage} | more


def flat(**counts):
    return {
        "ts": "2026-06-10T10:00:00Z",
        "model": "gpt-4o",
        "input_tokens": 1000,
        "output_tokens": 100,
    } | counts


def money(journal):
    return runtally("economics", "--json", journal=journal).json


def log(tmp_path, *rows):
    (path := tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return path


def test_a_dry_run_shows_the_fields_and_what_would_be_added(journal, tmp_path):
    path = log(tmp_path, row())
    tried = runtally("import", path, "--dry-run", "--tier", "batch", "--json", journal=journal).json
    assert (tried["fields"]["time"], tried["fields"]["output"]) == ("ts", "usage.output_tokens")
    assert (Decimal(tried["totals"]["cost"]["usd"]), journal.root.exists()) == (
        Decimal("0.1"),
        False,
    )
    runtally("import", path, journal=journal)
    [before] = (path.read_bytes() for path in journal.root.rglob("*.jsonl"))
    shown = runtally("import", log(tmp_path, row(), row(0)), "--dry-run", journal=journal).stdout
    assert re.search(r"nothing was added.*Known +1 row.*Cost +\$0.10", shown, re.DOTALL)
    assert [path.read_bytes() for path in journal.root.rglob("*.jsonl")] == [before]


def test_an_undone_import_counts_nowhere_and_can_be_made_again(journal, tmp_path):
    path = log(tmp_path, row(1, id=ID), row(id=ID), row())
    path.write_text(path.read_text() + "{broken\n")
    run = runtally("import", path, "--billing", "subscription", "--json", journal=journal).json[
        "run_id"
    ]
    assert f"--undo {run}" in runtally("import", path, "--tier", "batch", journal=journal).stderr
    assert (
        runtally("import", "--undo", "latest", *BY, "--json", journal=journal).json["withdrawn"]
        == 2
    )
    assert money(journal)["cost"] == {"usd": "0", "basis": "complete"}
    assert len(runtally("export", journal=journal).stdout.splitlines()) == 1
    story = runtally("replay", run, journal=journal).stdout
    assert ("A withdrew this import" in story, "100,000 in" in story) == (True, False)
    assert "already" in runtally("import", "--undo", run, *BY, journal=journal).stderr
    again = runtally("import", path, "--tier", "batch", "--json", journal=journal).json
    assert (again["rows"]["added"], again["run_id"] == run) == (2, False)
    assert (Decimal(money(journal)["cost"]["usd"]), verify(journal).ok) == (Decimal("0.2"), True)


def test_a_closed_month_reproduces_and_shows_the_withdrawal(journal, tmp_path):
    runtally("import", log(tmp_path, row(0)), journal=journal)
    bill = costs(tmp_path / "c.csv", (10, "input_no_cache", "0.10"))
    assert runtally("close", bill, "--name", "june", journal=journal).returncode == 0
    undo_import(journal, "latest", **WHO)
    shown = runtally("close", "--show", "june", "--json", journal=journal).json
    assert (shown["reproduced"], [late["kind"] for late in shown["late"]]) == (True, ["withdrawal"])


def test_undoing_takes_back_what_the_import_lent_to_a_captured_call(load, journal, calls):
    answered(journal, CHAT, {"id": ID, "model": "gpt-4o"})
    load(row(id=ID))
    assert [call.kind for call in calls()] == ["measured"]
    assert undo_import(journal, "latest", **WHO).restored == 1
    assert [call.kind for call in calls()] == ["unmeasured"]
    assert load(row(id=ID)).rows["corrected"] == 1


def test_another_log_of_the_withdrawn_calls_brings_them_back(load, journal, calls):
    first = load(row(5, id=ID), name="a.jsonl").run_id
    assert load(row(2, id=ID), name="b.jsonl").rows["merged"] == 1
    undo_import(journal, first, **WHO)
    assert (load(row(2, id=ID), name="b.jsonl").rows["added"], len(calls())) == (1, 1)


def test_an_undo_killed_at_any_line_is_never_complete_and_can_be_finished(load, journal, calls):
    path = journal.path(f"runs/{load(row(1), row(2)).run_id}")
    imported = len(path.read_bytes().splitlines())
    undo_import(journal, "latest", **WHO)
    lines = path.read_bytes().splitlines(keepends=True)
    for kept in range(imported + 2, len(lines)):
        path.write_bytes(b"".join(lines[:kept]))
        with pytest.raises(BadInput, match="stopped half-way"):
            load(row(1), row(2))
        undo_import(journal, "latest", **WHO)
        assert calls() == []


def test_only_an_import_can_be_undone_and_only_on_record(journal):
    answered(journal, CHAT, {})
    [run] = (name.removeprefix("runs/") for name in journal.streams())
    assert "not an import" in runtally("import", "--undo", run, *BY, journal=journal).stderr
    assert "needs --author" in runtally("import", "--undo", run, journal=journal).stderr


def test_flags_give_what_the_rows_lack(load, calls):
    bare = {"usage": row()["usage"], "who": {"team": "search"}}
    with pytest.raises(BadInput, match="--day"):
        load(bare)
    labels = {"labels": {"app": "x"}, "label_columns": {"team": "who.team"}}
    load(bare, {"note": "no call"}, row(), model="gpt-4o", day=date(2026, 6, 1), **labels)
    assert [(d.started.model, d.day.day, d.started.labels) for d in calls()] == [
        ("gpt-4o", 1, {"app": "x", "team": "search"}),
        ("claude-haiku-4-5", 10, {"app": "x"}),
    ]


@pytest.mark.parametrize(
    ("name", "text", "usd"),
    [
        ("a.jsonl", json.dumps(flat(hit_cache_tokens=800)), "0.0025"),
        (
            "a.jsonl",
            json.dumps(
                row()
                | {
                    "model": "gpt-4o",
                    "usage": {
                        "input_tokens": 1000,
                        "output_tokens": 100,
                        "hits": {"cache_tokens": 800},
                    },
                }
            ),
            "0.0025",
        ),
        (
            "a.jsonl",
            json.dumps(flat(model="claude-haiku-4-5", cached_prompt_tokens=800)),
            "0.00158",
        ),
        (
            "a.csv",
            "time,model,Input tokens,Output tokens,Cache hit tokens\n"
            "2026-06-10,gpt-4o,1000,100,800\n",
            "0.0025",
        ),
        (
            "a.csv",
            "time,model,provider,Tokens in,Tokens out,Cache read\n"
            "2026-06-10,gpt-4o,azure,1000,100,800\n",
            "0.0025",
        ),
        ("a.csv", "time,model,input,output\n03/04/2026,gpt-4o,1000,100\n", "0.0035"),
    ],
)
def test_each_flag_that_a_message_suggests_works_when_pasted(journal, tmp_path, name, text, usd):
    (tmp_path / name).write_text(text)
    flags = []
    while (done := runtally("import", tmp_path / name, *flags, journal=journal)).returncode:
        assert len(flags) < 4
        flags += shlex.split(re.search(r"Pass (--\S+ \S*?(?:'.*?')?) ", done.stderr)[1])
    assert flags
    cost = money(journal)["cost"]
    assert (Decimal(cost["usd"]), cost["basis"]) == (Decimal(usd), "complete")


@pytest.mark.parametrize(
    ("logged", "output", "doubt"),
    [
        (flat(total_tokens=1100, max_tokens=4096, latency_ms=20, tokens_per_second=9), 100, None),
        (flat(reasoning_tokens=40, total_tokens=1100), 100, None),
        (flat(reasoning_tokens=40, total_tokens=1140), 140, None),
        (flat(reasoning_tokens=400), 100, MISCOUNTED),
        (flat(total_tokens=1500), 100, MISCOUNTED),
        (flat(audio_tokens=30), 100, "audio_tokens"),
        (flat(generated_audio_tokens=30), 100, "generated_audio_tokens"),
        (flat(imagesGenerated=1), 100, "imagesGenerated"),
        (
            row(usage={"input_tokens": 1, "output_tokens": 2, "context_hours": 3}),
            2,
            "context_hours",
        ),
        (row(usage={"input_tokens": 1, "output_tokens": 2, "requests": 1}), 2, None),
        (row(usage={"prompt_tokens": 1, "completion_tokens": 2, "cost_usd": 0.5}), 2, None),
        (row(usage={"input_tokens": 1, "output_tokens": 2, "new": {"units": 3}}), 2, "new.units"),
        (row(usage={"prompt_tokens": 1, "completion_tokens": 2, "units": 3}), 2, "units"),
    ],
)
def test_a_row_is_checked_as_a_response_is(load, calls, logged, output, doubt):
    load(logged)
    [usage] = calls()[0].ended.usage
    assert (usage.output, bool(usage.caveats)) == (output, bool(doubt))
    assert (doubt or "") in "".join(usage.caveats)


def test_a_count_that_costs_nothing_can_be_ignored(load, calls):
    load(
        flat(audio_tokens=30),
        row(usage={"prompt_tokens": 1, "completion_tokens": 2, "a": {"units": 3}}),
        ignored=("audiotokens", "aunits"),
    )
    assert [call.ended.usage[0].caveats for call in calls()] == [(), ()]


def test_the_model_that_served_is_priced_and_not_the_one_asked_for(load, calls):
    load(
        {"ts": "2026-06-10", "model": "claude-opus-4-6", "response": row(model="claude-sonnet-4-6")}
    )
    assert calls()[0].model() == "claude-sonnet-4-6"


@pytest.mark.parametrize(
    ("logged", "engine", "stated"),
    [
        ({"provider": "groq", "model": "openai/gpt-oss-120b"}, "groq", None),
        ({"model": "grok-4"}, "xai", None),
        ({"provider": "Groq", "model": "openai/gpt-oss-120b", "id": "gen-1"}, "openrouter", 2),
    ],
)
def test_a_loggers_own_cost_is_not_the_billers(load, calls, logged, engine, stated):
    load(row(usage={"prompt_tokens": 1, "completion_tokens": 2, "cost": 2}) | logged)
    assert [(call.started.engine, call.ended.reported_usd) for call in calls()] == [
        (engine, stated)
    ]


def test_a_tier_or_a_region_beside_the_counts_is_read(load, calls):
    load(flat(tier="flex"), flat(tier="gold"), flat(speed="fast"), flat(inference_geo="us"))
    served = [(call.ended.tier, call.ended.region) for call in calls()]
    assert served == [("flex", None), (None, None), ("fast", None), (None, "us")]


def test_a_rows_team_is_a_label_and_an_odd_one_costs_no_call(load, calls):
    teams = {"team": "search"}, {"Team ID": 7}, {"team": {"name": "a"}}, {"team": ["b"]}, {}
    load(*(row() | team for team in teams))
    found = [(call.started.labels or {}).get("team") for call in calls()]
    assert found == ["search", "7", "a", None, None]
