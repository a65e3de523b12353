import csv
import json
from decimal import Decimal

import pytest
from pyarrow import parquet

from fakes.cli import runtally
from fakes.runs import playtest
from fakes.streams import call, start, usage
from runtally.journal.events import DispatchCorrected


@pytest.fixture
def journal(journal):
    playtest(journal)
    with journal.writer("runs/run-1") as writer:
        started, before = writer.extend(call(outcome="timeout", started=start(stage="=1+1")))
        after = call(usage(1, 0), started=started)[1]
        writer.append(
            DispatchCorrected(started=started, before=before, after=after, author="A", reason="log")
        )
    return journal


READERS = {
    "csv": lambda path: list(csv.DictReader(path.read_text().splitlines())),
    "jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
    "parquet": lambda path: parquet.read_table(path).to_pylist(),
}


@pytest.mark.parametrize("form", READERS)
def test_each_dispatch_is_one_row_and_the_rows_sum_to_the_economics(journal, tmp_path, form):
    out = tmp_path / f"rows.{form}"
    assert runtally("export", "--out", out, "--json", journal=journal).json["rows"] == 5
    rows = READERS[form](out)
    money = runtally("economics", "--json", journal=journal).json
    assert sum(Decimal(row["usd"] or 0) for row in rows) == Decimal(money["cost"]["usd"])
    assert sum(int(row["input"] or 0) for row in rows) == money["tokens"]["input"]
    [unknown] = (row for row in rows if row["dispatch_class"] == "unmeasured")
    assert (unknown["usd"], unknown["input"], unknown["basis"]) in [
        (None, None, "unknown"),
        ("", "", "unknown"),
    ]
    [mended] = (row for row in rows if row["corrected"] in (True, "true"))
    assert (mended["stage"], Decimal(mended["usd"])) == (
        "'" * (form == "csv") + "=1+1",
        Decimal("0.000003"),
    )


def test_an_export_cannot_take_the_place_of_a_stream(journal):
    path = journal.path("runs/run-1")
    before = path.read_bytes()
    assert runtally("export", "--out", path, journal=journal).returncode == 2
    assert path.read_bytes() == before


def test_days_outside_the_period_are_left_out(journal):
    assert len(runtally("export", "--to", "2001-01-01", journal=journal).stdout.splitlines()) == 1
