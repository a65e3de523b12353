import json
import shlex

import pytest

from fakes.cli import runtally
from fakes.month import HAIKU, call, costs, record, write_csv
from runtally.journal.events import JobStarted

MILLION = 10**6


@pytest.fixture
def june(journal):
    record(
        journal,
        call("2026-06-20T23:59", MILLION, dispatch_id="one", labels={"team": "search"}),
        call("2026-06-21T00:00", dispatch_id="lost", labels={"team": "search 2"}),
        call("2026-06-21T09:00", 3 * MILLION, dispatch_id="three", ended={"request_id": "req_3"}),
    )
    gpt = {"engine": "openai", "model": "gpt-4o-mini", "dispatch_id": "gpt"}
    record(journal, call("2026-06-21T23:59", 1000, **gpt), stream="runs/other")
    return journal


def ids(journal, *flags):
    done = runtally("dispatches", *flags, "--json", journal=journal)
    return " ".join(row["dispatch_id"] for row in done.json["dispatches"])


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", "one lost three gpt"),
        ("--from 2026-06-21 --to 2026-06-21 --sort cost", "three gpt lost"),
        ("--model claude-haiku-4-5 --sort cost --limit 2", "three one"),
        (f"--model {HAIKU} --label team=search", "one"),
        ("--class unmeasured", "lost"),
        ("--provider openai --run other", "gpt"),
        ("--id req_3", "three"),
        ("--id gpt", "gpt"),
        ("--model %", ""),
        ("--model =claude-haiku-4-5", ""),
        (f"--model ={HAIKU} --label team=search --label team=", "one three"),
        ("--run latest --id none", "gpt"),
    ],
)
def test_filters(june, flags, wanted):
    assert ids(june, *flags.split()) == wanted


def test_rows_are_the_exports(june):
    exported = runtally("export", "--format", "jsonl", journal=june).stdout.splitlines()
    listed = runtally("dispatches", "--json", journal=june).json["dispatches"]
    same_zone = (line.replace("+00:00", "Z") for line in exported)
    assert listed == list(map(json.loads, same_zone))
    assert listed[0]["labels"] == {"team": "search"}


def test_the_terminal_says_what_it_leaves_off_and_what_is_unknown(june):
    said = runtally("dispatches", "--limit", 2, journal=june).stdout
    assert "unknown" in said and "three" not in said
    assert "4 dispatches; cost at least $4.00; --limit lists more than 2" in said


def test_a_subscriptions_call_is_marked(journal):
    record(journal, call(input=MILLION, billing="subscription"))
    assert "subscription use, at list value" in runtally("dispatches", journal=journal).stdout


def test_a_bill_of_requests_leads_to_each_and_to_the_calls_with_no_id(journal, tmp_path):
    routed = {"engine": "openrouter", "model": "openai/gpt-4o", "input": MILLION}
    record(
        journal,
        call(dispatch_id="named", ended={"response_id": "gen-1"}, **routed),
        call(dispatch_id="nameless", **routed),
    )
    row = {"generation_id": "gen-1", "created_at": "2026-06-21 12:00", "cost_total": 9}
    row |= {"tokens_prompt": MILLION, "tokens_completion": 0, "model_permaslug": "openai/gpt-4o"}
    bill = write_csv(tmp_path / "or.csv", row, row.values())
    said = runtally("reconcile", bill, journal=journal).stdout.splitlines()
    commands = [shlex.split(line)[2:-2] for line in said if "runtally dispatches" in line]
    assert [ids(journal, *flags) for flags in commands] == ["named", "nameless"]


def test_a_job_stands_for_its_runs(june):
    record(june, [JobStarted(subject="game", run_ids=("other",))], stream="jobs/o")
    assert ids(june, "--run", "o") == "gpt"


def test_damage_is_named_and_exits_3(june):
    path = june.path("runs/june")
    path.write_bytes(path.read_bytes().replace(b"3000000", b"3000001"))
    done = runtally("dispatches", journal=june)
    assert done.returncode == 3 and "leaves out 1 damaged line" in done.stderr


def test_the_command_that_reconcile_prints_lists_the_gaps_calls(june, tmp_path):
    record(
        june,
        call("2026-06-21T10:00", MILLION, billing="subscription"),
        call("2026-06-21T10:00", MILLION, billing="cloud"),
        call("2026-06-21T10:00", MILLION, labels={"key": "theirs"}),
        call("2026-06-21T10:00", MILLION, labels={"key": "Ours"}, dispatch_id="keyed"),
    )
    bill = costs(tmp_path / "june.csv", (20, "input_no_cache", "1.00"), (21, "input_no_cache", "9"))
    said = runtally("reconcile", bill, "--key", "ours", journal=june).stdout
    [command] = [line for line in said.splitlines() if "runtally dispatches" in line]
    assert len(command) > 80, "longer than the terminal is wide"
    found = runtally(*shlex.split(command)[1:], "--json").json["dispatches"]
    assert [row["dispatch_id"] for row in found] == ["three", "keyed", "lost"]
