"""Each call counts once, with the fullest usage that any record of it gives."""

import itertools
import json
import shutil

import pytest
from msgspec.structs import replace

from fakes.answers import ANTHROPIC, answered, message
from fakes.cli import runtally
from fakes.month import costs
from runtally.drivers.audit import correct_usage
from runtally.drivers.imports import ImportOptions, import_log, undo_import
from runtally.drivers.integrity import verify
from runtally.drivers.reading import sources
from runtally.journal import Journal

ID = "msg_01AAAAAAAAAAAAAAAAAAAAAA"
HEADER = "timestamp,model,input_tokens,output_tokens\n"
ROW = "2026-06-10T11:00:00Z,claude-haiku-4-5,90000,1234"


def row(sent, got, at="10T10:00:00", id=ID, **message):
    usage = {"input_tokens": sent, "output_tokens": got, "cache_read_input_tokens": 0}
    message = {"id": id, "model": "claude-haiku-4-5", "usage": usage} | message
    return {"timestamp": f"2026-06-{at}Z", "message": message}


def counts(calls):
    return sorted((d.ended.usage[0].input, d.ended.usage[0].output) for d in calls())


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_fullest_snapshot_wins_in_any_order_and_across_files(load, calls, order):
    snapshots = row(0, 0), row(100, 2, "10T10:00:01"), row(100, 40, "10T10:00:02")
    for place in order:
        load(snapshots[place], name=f"{place}.jsonl")
    assert counts(calls) == [(100, 40)]


def test_a_prompt_may_grow_after_its_opening_counts(load, calls):
    load(row(100, 1), row(900, 300, "10T10:00:30", stop_reason="end_turn"))
    assert counts(calls) == [(900, 300)]


@pytest.mark.parametrize("id", ["relay", "chatcmpl-123", "msg_the_same_for_every_call"])
@pytest.mark.parametrize("times", [("10T10:00:00", "11T08:00:00"), ("10T10:00:00", "10T10:00:05")])
def test_an_id_that_a_relay_reuses_does_not_merge_calls(load, calls, id, times):
    first, second = row(100, 20, times[0], id), row(300, 30, times[1], id)
    load(first, first, second, second)
    assert counts(calls) == [(100, 20), (300, 30)]


def test_a_relays_calls_with_equal_prompts_are_told_apart(load, calls):
    done = {"id": "relay", "stop_reason": "end_turn"}
    load(row(9, 20, **done), row(9, 30, "10T10:00:05", **done), row(9, 30, "12T10:00:00", **done))
    assert counts(calls) == [(9, 20), (9, 30), (9, 30)]


def test_a_log_does_not_overrule_a_persons_correction(load, journal, calls):
    load(row(100, 2))
    name = calls()[0].started.dispatch_id
    correct_usage(
        journal, sources(journal), name, {"output": 7}, model=None, author="A", reason="B"
    )
    load(row(100, 2), row(100, 40))
    assert counts(calls) == [(100, 7)]


@pytest.mark.parametrize("before", ["", f"{ROW.replace('T11', 'T10')}\n"])
@pytest.mark.parametrize("quoted", [False, True])
def test_a_live_table_cut_anywhere_ends_up_right(tmp_path, before, quoted):
    last = ",".join(f'"{cell}"' for cell in ROW.split(",")) if quoted else ROW
    path, journal = tmp_path / "log.csv", Journal(tmp_path / "journal")
    for size in range(0 if before else len(last) - 3 * (not quoted), len(last) + 2):
        path.write_text(HEADER + before + f"{last}\n"[:size])
        import_log(journal, path, ImportOptions())
    money = runtally("economics", "--json", journal=journal).json
    rows = 1 + bool(before)
    assert (money["dispatches"]["total"], money["tokens"]["output"]) == (rows, 1234 * rows)
    assert (money["cost"]["basis"], verify(journal).ok) == ("complete", True)


def test_a_last_row_with_no_line_end_counts_and_is_named(journal, tmp_path, calls):
    (tmp_path / "log.csv").write_text(HEADER + ROW)
    [warning] = import_log(journal, tmp_path / "log.csv", ImportOptions()).warnings
    assert (counts(calls), warning.startswith("Line 2 has no line end")) == ([(90000, 1234)], True)


def test_verify_and_close_name_calls_that_were_copied_in(load, journal, tmp_path):
    load(row(100, 20), row(5, 5, id=None))
    other = Journal(tmp_path / "other")
    run = import_log(other, tmp_path / "log.jsonl", ImportOptions()).run_id
    shutil.copy(other.path(f"runs/{run}"), journal.root / "runs")
    [problem] = verify(journal).problems
    assert (problem.code, problem.message.count("i_")) == ("doubled_call", 2)
    closed = runtally("close", costs(tmp_path / "c.csv", (10, "output", "0.00")), journal=journal)
    assert "count twice: i_" in closed.stderr
    undo_import(journal, run, author="A", reason="Copied")
    assert verify(journal).ok


def test_captured_calls_that_share_an_id_are_no_doubles_but_a_logged_one_is(journal, tmp_path):
    for _ in range(2):
        answered(journal, ANTHROPIC, message(id=ID))
    assert verify(journal).ok
    (tmp_path / "log.jsonl").write_text(json.dumps(row(100_000, 0)))
    run = import_log(
        other := Journal(tmp_path / "o"), tmp_path / "log.jsonl", ImportOptions()
    ).run_id
    shutil.copy(other.path(f"runs/{run}"), journal.root / "runs")
    assert {problem.code for problem in verify(journal).problems} == {"doubled_call"}


@pytest.mark.parametrize(
    "calls_made",
    [
        [(9, 20, "01T10:00:00"), (9, 30, "15T10:00:00"), (9, 30, "30T10:00:00")],
        [(100, 20, "01T10:00:00"), (200, 20, "01T10:00:00")],
        [(100, 2, "01T10:00:00"), (200, 3, "01T10:02:00"), (50, 4, "01T10:04:00")],
    ],
)
@pytest.mark.parametrize("stop_reason", [None, "end_turn"])
def test_a_short_id_with_a_providers_prefix_is_not_taken_for_unique(
    load, calls, calls_made, stop_reason
):
    load(*(row(*call, "chatcmpl-123", stop_reason=stop_reason) for call in calls_made))
    assert counts(calls) == sorted(call[:2] for call in calls_made)


def test_rows_that_release_0_1_imported_are_said_to_be_unchecked(load, journal, tmp_path):
    run = load(row(1, 2)).run_id
    events = [
        replace(e, checked=False) if e.type == "source.opened" else e
        for e in journal.read(f"runs/{run}")
    ]
    assert load(row(1, 2)).warnings == []
    journal.path(f"runs/{run}").unlink()
    with journal.writer(f"runs/{run}") as writer:
        writer.extend(events[1:])
    assert f"--undo {run}" in load(row(1, 2)).warnings[0]
