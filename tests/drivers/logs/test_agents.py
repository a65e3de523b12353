"""The coding agents' logs as they change: new fields, joined files, later exports."""

import itertools
import json
from decimal import Decimal

import pytest

from fakes.logs import SAMPLES, answer, calls_in, costs_in, load, outputs, sample, write
from runtally.journal import Journal
from runtally.projections.money import Cost


def test_claude_codes_log_may_name_its_session_both_ways(journal, tmp_path):
    prompt = {"type": "user", "sessionId": "s1", "parentUuid": None, "uuid": "u"}
    rows = (row | {"session_id": "s1"} for row in (prompt, answer(1, 5), answer(2, 7)))
    result = load(journal, write(tmp_path / "log.jsonl", *rows))
    assert (result.formats, outputs(journal)) == (["Claude Code's log"], [5, 7])


def rollout(name, **meta):
    rows = sample("codex-rollout.jsonl")
    rows[0]["payload"] |= {"id": name, "cwd": f"/{name}", **meta}
    return rows


def fork(name, parent):
    meta, context, copied, _, own = rollout(name, forked_from_id=parent)
    return [meta, rollout(parent)[0], context, copied | {"timestamp": meta["timestamp"]}, own]


SPAWNED = {"subagent": {"thread_spawn": {"parent_thread_id": "a"}}}
JOINED = {
    "two sessions": ([rollout("a"), rollout("b")], [500, 500, 1000, 1000]),
    "a fork and its parent": ([rollout("a"), fork("b", "a")], [500, 1000, 1000]),
    "an idle sub-agent": ([rollout("b", source=SPAWNED)[:2], rollout("c")], [500, 1000]),
    "two programs": ([[answer(1)], rollout("a")], [100, 500, 1000]),
}


@pytest.mark.parametrize("name", JOINED)
def test_joined_logs_hold_the_same_calls_as_their_files(tmp_path, name):
    files, expected = JOINED[name]
    for number, rows in enumerate(files):
        write(tmp_path / f"logs/{number}.jsonl", *rows)
    for number, order in enumerate(itertools.permutations(files)):
        journal = Journal(tmp_path / str(number))
        load(journal, write(tmp_path / "joined.jsonl", *itertools.chain(*order)))
        assert outputs(journal) == expected
        assert load(journal, tmp_path / "logs").rows["added"] == 0


def test_a_codex_session_that_describes_itself_again_goes_on(journal, tmp_path):
    rows = rollout("a")
    load(journal, write(tmp_path / "log.jsonl", *rows[:3], rows[0], *rows[3:]))
    assert outputs(journal) == [500, 1000]


def test_a_cut_line_is_restored_though_the_first_answer_grew(journal, tmp_path):
    opening, last = answer(1, 2, stop=None), answer(1, 77)
    path = write(tmp_path / "log.jsonl", opening, json.dumps(last)[:-30])
    assert load(journal, path).rows["unreadable"] == 1
    # A fork starts with the same answer, and says nothing of its parent's lines.
    load(journal, write(tmp_path / "fork.jsonl", *(answer(n, 2, session="s2") for n in (1, 2))))
    assert sorted(cost.basis for cost in costs_in(journal)) == ["complete", "lower_bound"]
    load(journal, write(path, opening, last))
    assert [cost.basis for cost in costs_in(journal)] == ["complete"] * 2
    assert outputs(journal) == [2, 77]


def test_counts_that_are_all_zero_were_not_measured(journal, tmp_path):
    [gemini], claude = sample("gemini-cli-cached.jsonl"), answer(1)
    gemini["tokens"] = dict.fromkeys(gemini["tokens"], 0)
    claude["message"]["usage"] = dict.fromkeys(claude["message"]["usage"], 0)
    load(journal, write(tmp_path / "log.jsonl", gemini, claude))
    assert [call.kind for call in calls_in(journal)] == ["unmeasured"] * 2


def cursor(tmp_path, charge):
    text = (SAMPLES / "cursor.csv").read_text().replace('"0.05"', charge)
    return write(tmp_path / f"{charge}.csv", text.strip())


def test_a_later_cursor_export_gives_the_charge_that_an_earlier_one_lacked(journal, tmp_path):
    load(journal, cursor(tmp_path, "Included"))
    assert load(journal, cursor(tmp_path, "0.05")).rows["corrected"] == 1
    assert not load(journal, cursor(tmp_path, "Included")).warnings
    [warning] = load(journal, cursor(tmp_path, "0.06")).warnings
    assert "another charge for 1 call" in warning
    assert costs_in(journal) == [Cost(Decimal("0.05"), "complete")]


def test_cursors_older_export_holds_the_same_calls(journal, tmp_path):
    header = (
        "Date,User,Kind,Model,Input (w/ Cache Write),Input (w/o Cache Write),Cache Read,Output,"
        "Total Tokens,Cost ($)"
    )
    row = "2026-06-10T10:00:00.000Z,You,Usage-based,auto,2000,1000,50000,700,53700,$0.05"
    load(journal, write(tmp_path / "old.csv", header, row))
    assert (outputs(journal), costs_in(journal)[0].usd) == ([700], Decimal("0.05"))
    assert load(journal, SAMPLES / "cursor.csv").rows["known"] == 1
