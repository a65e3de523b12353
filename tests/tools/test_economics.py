import csv

import pytest

from fakes.cli import runtally
from fakes.streams import NOON, RATE, call, start, usage
from runtally.journal.events import RateRecorded, RunStarted


@pytest.fixture
def journal(journal):
    for name, stage in (("alpha-1", "=HYPERLINK(1)"), ("alpha-2", "\x1b[31mplay")):
        with journal.writer(f"runs/{name}") as writer:
            started = start(stage=stage, called_at=NOON)
            writer.extend(
                [
                    RunStarted(kind="capture", subject="app"),
                    RateRecorded(rate=RATE),
                    *call(usage(1, 0), started=started),
                ]
            )
    return journal


def test_money_is_a_plain_decimal_string_and_is_not_rounded(journal):
    assert runtally("economics", "--json", journal=journal).json["cost"] == {
        "usd": "0.000006",
        "basis": "complete",
    }


def test_a_run_is_named_by_id_latest_or_path_and_counts_once(journal, tmp_path):
    (tmp_path / "copy.jsonl").write_bytes(journal.path("runs/alpha-2").read_bytes())
    done = runtally(
        "economics",
        "alpha-2",
        "latest",
        tmp_path / "copy.jsonl",
        "--by",
        "run",
        "--json",
        journal=journal,
    )
    assert [(g["key"], g["dispatches"]["total"]) for g in done.json["groups"]] == [("alpha-2", 1)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["alpha"], "fits 2 runs"),
        (["aplha-1"], "The nearest are alpha-1"),
        (["--from", "21/06/2026"], "YYYY-MM-DD"),
        (["--from", "2026-07-01", "--to", "2026-06-01"], "--from is after --to"),
    ],
)
def test_wrong_usage_exits_2(journal, words, message):
    done = runtally("economics", *words, "--json", journal=journal)
    assert (done.returncode, message in done.json["error"]["message"]) == (2, True)


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(journal):
    rows = csv.DictReader(
        runtally("economics", "--by", "stage", "--csv", journal=journal).stdout.splitlines()
    )
    assert [(row["stage"], row["usd"]) for row in rows] == [
        (r"\x1b[31mplay", "0.000003"),
        ("'=HYPERLINK(1)", "0.000003"),
    ]
    assert "\x1b" not in runtally("economics", "--by", "stage", journal=journal).stdout


def test_a_damaged_journal_gives_what_is_intact_and_exits_3(journal):
    path = journal.path("runs/alpha-1")
    path.write_bytes(path.read_bytes().replace(b'"input":1,', b'"input":0,'))
    done = runtally("economics", "--json", journal=journal)
    assert (done.returncode, done.json["cost"]) == (3, {"usd": "0.000003", "basis": "lower_bound"})
    assert runtally("runs", journal=journal).returncode == 3


@pytest.mark.parametrize("day", ["2026-01-01", "20260101", "2026-W01-4", "2026W01"])
def test_a_day_is_taken_in_any_iso_form(journal, day):
    assert runtally("economics", "--from", day, "--json", journal=journal).json["ok"]


@pytest.mark.parametrize("command", ["economics", "runs", "verify"])
def test_json_loads_nothing_that_draws(journal, command):
    done = runtally(command, "--json", journal=journal, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"rich", "jinja2", "httpx", "playwright"}
