"""Wherever the journal's amount is shown, a floor says that it is one."""

import subprocess
import sys
from zipfile import ZipFile

from fakes.month import COST, call, costs, reconciled, record, write_csv
from runtally.projections.audit import figure_texts
from runtally.tools.cli import main

MILLION = 1_000_000


def test_each_day_has_its_own_basis(journal, tmp_path):
    exact, some = (call(f"2026-06-{day}T12:00", MILLION) for day in (21, 22))
    record(journal, exact, some, call("2026-06-22T12:00"), call("2026-06-23T12:00"))
    rows = ((day, "input_no_cache", "2.00") for day in (21, 22, 23))
    view = reconciled(journal, costs(tmp_path / "c.csv", *rows))
    assert [day.basis for day in view.days] == ["complete", "lower_bound", "lower_bound"]
    assert [figure_texts(each, 2)[1] for each in (*view.days, view)] == [
        "1.00",
        "1.00+",
        "?",
        "2.00+",
    ]


def test_usage_with_no_price_and_no_charge_has_an_unknown_gap(journal, tmp_path):
    record(journal, call(input=MILLION, output=MILLION, model="unlisted"))
    row = "2026-06-21", "unlisted", "", "", "input", "4.50"
    billed, unbilled = reconciled(journal, write_csv(tmp_path / "c.csv", COST, row)).lines
    assert figure_texts(billed, 2) == ["4.50", "?", "4.50", "4.50"]
    assert figure_texts(unbilled, 2) == ["0.00", "?", "?", "?"]


def test_a_close_puts_its_basis_on_record(journal, run, tmp_path, capsys):
    record(journal, call(input=MILLION))
    statement = costs(tmp_path / "c.csv", (21, "input_no_cache", "1.00"))
    assert run("close", statement, "--name", "exact")[1]["closed"]["basis"] == "complete"
    record(journal, call(), stream="runs/late")
    assert run("close", "--show", "exact")[1]["now"]["basis"] == "lower_bound"

    run("close", statement, "--name", "floor", "--pack", tmp_path / "floor.zip")
    main(["close", "--list", "--journal", str(journal.root)])
    listed = [line.split() for line in capsys.readouterr().out.splitlines()[2:]]
    assert {row[0]: row[3] for row in listed} == {"exact": "1.00", "floor": "1.00+"}
    ZipFile(tmp_path / "floor.zip").extractall(tmp_path / "pack")
    check = [sys.executable, "-I", tmp_path / "pack/check.py"]
    assert (
        "journal at least 1"
        in subprocess.run(check, capture_output=True, text=True, check=True).stdout
    )
