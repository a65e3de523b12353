"""Records of one call, or of one session, that share no response id."""

import itertools

import pytest

from fakes.answers import ANTHROPIC, answered, message
from fakes.logs import AT, answer, calls_in, load, outputs, write
from runtally.drivers.imports import undo_import
from runtally.journal import Journal


def printed(*turns):
    """What `claude -p` prints for a session whose calls used these output tokens."""
    rows, sent, got = [], 0, 0
    for number, tokens in enumerate(turns, 1):
        opening = answer(number, 1, stop=None)["message"]
        sent, got = sent + 1000 + number, got + tokens
        result = {"type": "result", "subtype": "success", "session_id": "s1"}
        result["usage"] = {"input_tokens": 1000 + number, "output_tokens": tokens}
        result["modelUsage"] = {"claude-haiku-4-5": {"inputTokens": sent, "outputTokens": got}}
        rows += (
            {"type": "assistant", "session_id": "s1", "timestamp": AT, "message": opening},
            result,
        )
    return rows


@pytest.fixture
def files(tmp_path):
    return {
        "early": write(tmp_path / "early.jsonl", *printed(40)),
        "late": write(tmp_path / "late.jsonl", *printed(40, 60)),
        "log": write(tmp_path / "log.jsonl", answer(1, 40), answer(2, 60)),
    }


def test_a_sessions_totals_and_its_calls_count_once_in_any_order(files, tmp_path):
    orders = itertools.chain(*(itertools.permutations(files, n) for n in (2, 3)))
    for number, order in enumerate(orders):
        journal = Journal(tmp_path / str(number))
        for name in order:
            load(journal, files[name])
        assert sum(outputs(journal)) == 100, order


def test_taking_the_calls_back_brings_the_total_back(journal, files):
    load(journal, files["late"])
    result = load(journal, files["log"])
    assert "counts as nothing" in result.warnings[0] and outputs(journal) == [0, 40, 60]
    undo_import(journal, result.run_id, author="Ada", reason="A test")
    assert outputs(journal) == [100]


def test_a_total_that_gave_way_to_calls_can_be_imported_once_they_are_taken_back(journal, files):
    run = load(journal, files["log"]).run_id
    load(journal, files["late"])
    undo_import(journal, run, author="Ada", reason="A test")
    load(journal, files["late"])
    assert outputs(journal) == [100]


def test_output_that_was_stopped_is_a_floor(journal, tmp_path):
    load(journal, write(tmp_path / "out.jsonl", *printed(40, 60)[:-1]))
    assert (outputs(journal), calls_in(journal)[0].kind) == ([41], "streamed")


def test_a_total_adds_nothing_to_calls_that_were_recorded(journal, files):
    counts = {"input_tokens": 1001, "output_tokens": 40}
    answered(journal, ANTHROPIC, message(usage=counts, id=answer(1)["message"]["id"]))
    load(journal, files["early"])
    assert outputs(journal) == [40]


def test_a_recorded_call_that_a_log_has_under_another_id_is_flagged_once(journal, tmp_path):
    answered(
        journal, ANTHROPIC, message(usage={"input_tokens": 70, "output_tokens": 9}, id="msg_1")
    )
    row = {"ts": calls_in(journal)[0].at.isoformat(), "model": "claude-haiku-4-5", "input": 70}
    rows = row | {"output": 9, "ts": AT}, row | {"output": 8}, *[row | {"output": 9}] * 2
    result = load(journal, write(tmp_path / "log.jsonl", *rows))
    flagged = [call for call in calls_in(journal) if call.started.labels == {"duplicate": "likely"}]
    assert result.likely_duplicates == len(flagged) == 1 and result.rows["added"] == 4
    assert "--label duplicate=likely" in result.warnings[0]
