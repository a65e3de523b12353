"""Reconcile, correct and close, as an auditor runs them."""

import os
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import sha256

import pytest
from msgspec.structs import replace

from fakes.cli import runtally
from fakes.month import bill, call, catalogue, costs, reconciled, record, write_csv
from fakes.samples import SAMPLES, needs_samples
from runtally.drivers.audit._close import close_period, reproduce
from runtally.drivers.audit._correct import correct_usage
from runtally.drivers.reading import sources
from runtally.journal import BadInput, DamagedJournal, Journal
from runtally.journal.events import Prices, Rate
from runtally.projections.audit import figures_sha256
from runtally.projections.costs import no_catalogue

MILLION = 10**6
NOON = "2026-06-21T12:00"
SIGNED = ("--author", "Ada", "--reason", "From the provider's log")
# Run before the command: a later catalogue, in which Haiku costs what Opus does.
DEARER = """
from genai_prices.data import providers
anthropic = next(p for p in providers if p.id == "anthropic")
anthropic.find_model("claude-haiku-4-5").prices = anthropic.find_model("claude-opus-4-8").prices
"""


@pytest.fixture
def statement(journal, tmp_path):
    """Three dollars billed, against one journalled and a call that timed out."""
    record(journal, call(NOON, MILLION, dispatch_id="seen"), call(dispatch_id="lost"))
    return costs(tmp_path / "june.csv", (21, "input_no_cache", "3.00"))


def damage(journal):
    path = journal.path("runs/june")
    path.write_bytes(path.read_bytes().replace(b"1000000", b"3000000"))


def correct(journal, dispatch, **counts):
    said = {"model": None, "author": "Ada", "reason": "late"}
    return correct_usage(journal, sources(journal), dispatch, counts, **said)


@needs_samples
@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def test_the_real_pair(journal, zone):
    real, how = SAMPLES / "statements", {"journal": journal, "env": {"TZ": zone}}
    assert runtally("import", real / "anthropic_client_log.jsonl", **how).returncode == 0
    cost = real / "anthropic_console_cost.csv"
    done = runtally("reconcile", cost, "--key", "Tokenomics", "--json", **how)
    assert (done.returncode, done.json["journal_usd"]) == (1, "7.693572")
    wanted = ("2026-06-21", "2026-06-22", "2026-06-28")
    days = [day for day in done.json["days"] if day["day"] in wanted]
    assert [(d["billed_usd"], d["journal_usd"], d["matched"], d["open"]) for d in days] == [
        ("4.63", "4.61685", 9, 1),
        ("0.02", "0", 5, 1),
        ("10.01", "3.076722", 4, 2),
    ]
    gaps = [x for x in done.json["lines"] if x["day"] in wanted and x["verdict"] != "match"]
    keys = ("model", "token_type", "billed_usd", "journal_usd", "verdict")
    assert [tuple(gap[key] for key in keys) for gap in gaps] == [
        ("claude-haiku-4-5", "output", "0.01", "0.003995", "unexplained"),
        ("claude-sonnet-4-6", "output", "0.02", "0", "not_journalled"),
        ("claude-opus-4-8", "input", "6.62", "0.253695", "unexplained"),
        ("claude-opus-4-8", "output", "2.28", "1.713375", "unexplained"),
    ]


def test_late_usage_closes_the_gap(journal, statement):
    before = runtally("reconcile", statement, journal=journal)
    assert before.returncode == 1
    rows = [line.split() for line in before.stdout.splitlines()]
    assert ["haiku-4-5", "input", "3.00", "1.00", "2.00", "2.00", "unmeasured"] in rows
    assert "lost, claude-haiku" in before.stdout
    assert ["Journalled", "at", "least", "$1.00"] in rows
    counts = ("--input", 2 * MILLION, "--output", 0)
    assert runtally("correct", "usage", "lost", *counts, *SIGNED, journal=journal).returncode == 0
    after = runtally("reconcile", statement, "--json", journal=journal)
    assert (after.returncode, after.json["journal_usd"], after.json["unmeasured"]) == (0, "3", [])


def test_each_correction_takes_back_the_last(journal, statement):
    record(journal, call(dispatch_id="killed")[:1])
    for tokens in (5, 7):
        correct(journal, "killed", input=tokens, output=0)
        correct(journal, "seen", input=tokens * MILLION)
    assert reconciled(journal, statement).journal_usd == Decimal("7.000007")


@pytest.mark.parametrize(
    ("dispatch", "counts", "said"),
    [
        ("lost", {"input": 1}, "both --input and --output"),
        ("seen", {"input": MILLION}, "nothing was added"),
        ("seen", {"cache_write_1h": 1}, "a part of"),
        ("none", {"input": 1}, "no dispatch"),
        ("twin", {"input": 1}, "Pass --run"),
    ],
)
def test_a_correction_that_cannot_be_right_adds_nothing(journal, statement, dispatch, counts, said):
    for stream in ("runs/june", "runs/other"):
        record(journal, call(dispatch_id="twin"), stream=stream)
    before = journal.path("runs/june").read_bytes()
    with pytest.raises(BadInput, match=said):
        correct(journal, dispatch, **counts)
    assert journal.path("runs/june").read_bytes() == before


def test_an_explanation_holds_until_the_gap_changes(journal, statement):
    gap = ("correct", "gap", statement, "--day", "2026-06-21", "--model", "haiku-4-5", *SIGNED)
    assert runtally(*gap, "--token-type", "output", journal=journal).returncode == 2
    assert runtally(*gap, journal=journal).returncode == 0
    done = runtally("reconcile", statement, "--json", journal=journal)
    assert (done.returncode, done.json["unexplained_usd"], done.json["gap_usd"]) == (0, "0", "2")
    assert done.json["lines"][0]["explanation"]["author"] == "Ada"
    record(journal, call(NOON, 50_000))
    stale = runtally("reconcile", statement, journal=journal)
    assert stale.returncode == 1
    assert "gap has changed" in " ".join(stale.stdout.split())


def test_a_damaged_journal_is_incomplete_and_cannot_be_closed(journal, statement):
    damage(journal)
    done = runtally("reconcile", statement, "--json", journal=journal)
    assert (done.returncode, done.json["complete"], done.json["billed_usd"]) == (3, False, "3")
    with pytest.raises(DamagedJournal):
        close_period(journal, bill(statement), catalogue)
    assert journal.streams("closes") == []


def test_a_close_outlives_its_catalogue_and_shows_what_is_late(journal, statement, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(DEARER)
    uncached = {"XDG_DATA_HOME": os.devnull}  # No real upgrade tells the cache of the new prices.
    later = {"journal": journal, "env": {"PYTHONPATH": str(tmp_path)} | uncached}
    closed = runtally("close", statement, "--name", "june", "--json", journal=journal)
    assert (closed.returncode, closed.json["result"]["journal_usd"]) == (1, "1")
    record(journal, call("2026-07-01T12:00", MILLION), call(NOON, MILLION, engine="openai"))
    assert runtally("close", "--show", "june", "--json", **later).stdout == closed.stdout

    record(journal, call(NOON, MILLION), stream="runs/late")
    correct(journal, "lost", input=MILLION, output=0)
    today = runtally("reconcile", statement, "--json", **later)
    assert (today.json["journal_usd"], today.json["late_in_closes"]) == ("15", ["june"])
    statement.unlink()
    shown = runtally("close", "--show", "june", "--json", **later)
    assert (shown.json["reproduced"], shown.json["result"]) == (True, closed.json["result"])
    late = [(x["stream"], x["kind"], x["count"]) for x in shown.json["late"]]
    assert late == [("runs/june", "correction", 1), ("runs/late", "dispatch", 1)]
    assert (shown.returncode, shown.json["now"]["journal_usd"]) == (1, "3")
    assert "Added since the close" in runtally("close", "--show", "june", **later).stdout


@pytest.mark.parametrize("alter", [damage, lambda journal: journal.path("runs/june").unlink()])
def test_a_close_notices_an_altered_stream(journal, statement, alter):
    name = close_period(journal, bill(statement), catalogue).name
    alter(journal)
    again = reproduce(journal, name, catalogue)
    assert not again.reproduced
    assert "runs/june is missing or has been altered" in again.problems[0]


def test_a_close_vouches_for_its_figures_and_not_for_its_wording(journal, statement):
    close = close_period(journal, bill(statement), catalogue)
    # Closes on users' disks hold this digest: if it changes, they no longer reproduce.
    row = '["anthropic", "2026-06-21", "claude-haiku-4-5", "input", null, "3", "1", "2", null, null'
    assert close.closed.figures_sha256 == sha256(f"{row}, false]".encode()).hexdigest()
    (line,) = close.result.lines
    respelled = replace(line, verdict="new word", billed_usd=Decimal("3.000"))
    reworded = replace(close.result, warnings=["New."], lines=[respelled])
    assert figures_sha256(reworded) == close.closed.figures_sha256
    dearer = replace(close.result, lines=[replace(line, journal_usd=Decimal(10))])
    assert figures_sha256(dearer) != close.closed.figures_sha256


def test_a_month_is_closed_once(journal, statement):
    month = costs(statement, (1, "output", "0"), (30, "output", "0"))
    assert close_period(journal, bill(month), catalogue).name == "2026-06"
    with pytest.raises(BadInput, match="closed already"):
        close_period(journal, bill(month), catalogue)


def test_a_close_of_many_lines_and_scrubbed_names_reproduces(tmp_path):
    journal = Journal(tmp_path / "journal", secrets=["hunter2", "input"])
    record(journal, call(NOON, MILLION, engine="openrouter", model="m"))
    header = ["created_at", "generation_id", "cost_total", "tokens_prompt", "tokens_completion"]
    rows = ([date(2026, 6, 21), f"gen-{n:0190}", "0.5", 1, 1] for n in range(5000))
    own = Rate(
        provider="openrouter", model="m", prices=(Prices(input=Decimal(7)),), source="hunter2"
    )
    read = bill(write_csv(tmp_path / "hunter2.csv", header, *rows))
    closed = close_period(journal, read, catalogue, [own])
    stored = journal.path(f"closes/{closed.name}").read_bytes()
    assert len(stored) > 1 << 20
    assert b"hunter2" not in stored + journal.evidence_path(closed.closed.result).read_bytes()
    assert reproduce(Journal(journal.root), closed.name, no_catalogue) == closed
    assert (closed.result.billed_usd, closed.result.journal_usd) == (2500, 7)


def test_the_demo_ends_with_the_dropped_call_as_a_gap(journal):
    # What an earlier demo leaves: the same response id, on the same day.
    today, earlier = f"{datetime.now(UTC):%Y-%m-%d}", {"response_id": "msg_simulated_1"}
    record(journal, call(today, 5, engine="simulated", ended=earlier))
    demo = runtally("demo", "--json", journal=journal)
    audit = demo.json["reconciliation"]
    gaps = [line for line in audit["lines"] if line["verdict"] != "match"]
    assert [gap["verdict"] for gap in gaps] == ["streamed", "unmeasured"]
    assert (demo.returncode, len(audit["unmeasured"])) == (0, 1)
    assert Decimal(audit["unexplained_usd"]) == sum(Decimal(gap["gap_usd"]) for gap in gaps) > 0


@pytest.mark.parametrize(("billed", "shown"), [("0.01", "0.01"), ("0.004300", "0.0043")])
def test_a_small_gap_leaves_the_totals_in_cents(journal, tmp_path, billed, shown):
    record(journal, call(NOON, 4000), call("2026-06-22T12:00", 117 * MILLION))
    rows = (21, "input_no_cache", billed), (22, "input_no_cache", "117.00")
    statement, page = costs(tmp_path / "june.csv", *rows), tmp_path / "june.html"
    done = runtally("reconcile", statement, "--html", page, journal=journal)
    lines = [line.split() for line in done.stdout.splitlines()]
    assert ["2026-06-22", "117.00", "117.00", "0.00", "0.00", "1", "of", "1"] in lines
    assert ["haiku-4-5", "input", shown] in [line[:3] for line in lines]
    assert ">117.00<" in page.read_text() and f">{shown}<" in page.read_text()


@pytest.mark.parametrize(("day", "late"), [("21", ["june"]), ("25", [])])
def test_a_call_that_ends_after_the_close_is_late_however_far_back_it_started(
    journal, statement, day, late
):
    started, ended = call(f"2026-06-{day}T12:00", MILLION)
    record(journal, [started], *(call(NOON, 1) for _ in range(600)))
    close_period(journal, bill(statement), catalogue, name="june")
    record(journal, [ended])
    assert (
        runtally("reconcile", statement, "--json", journal=journal).json["late_in_closes"] == late
    )
