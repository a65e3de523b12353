import csv
import json
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakes.cli import runtally
from fakes.streams import NOON, any_dispatch, call, rates, stamped, start, usage
from runtally.projections.costs import Corrections, economics, exported, priced, tally
from runtally.projections.focus import COLUMNS, focus_rows

VALIDATOR = os.environ.get("RUNTALLY_TEST_FOCUS_VALIDATOR")


def made(*lines, ending=(), **fields):
    started = start(**{"model": "claude-haiku-4-5", "called_at": NOON} | fields)
    return call(*lines, started=started, **dict(ending))


@pytest.fixture
def export(journal, tmp_path):
    million = usage(1_000_000, 0)
    stated = {"reported_usd": Decimal("0.25")}
    with journal.writer("runs/a") as writer:
        for events in (
            made(million, labels={"team": "qa", "project": "=web"}),
            made(million, labels={"project": "=web", "team": "qa"}),
            made(usage(0, 1000, cache_read=7, web_searches=2), ending={"usage_final": False}),
            made(million, billing="subscription", engine="anthropic-agent"),
            made(million, billing="cloud"),
            made(
                million, engine="openai", model="gpt-4o", ending={"tier": "batch", "region": "eu"}
            ),
            made(usage(), engine="openrouter", model="x/y", ending=stated),
            made(ending={"outcome": "timeout"}),
        ):
            writer.extend(events)
    out = tmp_path / "focus.csv"
    done = runtally("export", "--format", "focus", "--out", out, "--json", journal=journal)
    done.path, done.rows = out, list(csv.DictReader(out.read_text().splitlines()))
    return done


@given(st.lists(any_dispatch(), max_size=6))
def test_the_rows_add_up_to_the_economics(calls):
    events = stamped(*calls)
    rows = focus_rows(exported(Corrections(), priced(events, rates())))
    total = sum(row[COLUMNS.index("ListCost")] for row in rows)
    assert total == (economics(tally("runs/a", events, rates())).cost.usd or 0)


def test_like_calls_share_a_row_and_labels_are_tags(export):
    [row] = (row for row in export.rows if row["Tags"])
    assert json.loads(row["Tags"]) == {"team": "qa", "project": "=web"}
    figures = [Decimal(row[name]) for name in ("PricingQuantity", "ListUnitPrice", "BilledCost")]
    assert (figures, row["PricingUnit"]) == ([2, 1, 2], "1000000 Tokens")
    assert row["SubAccountId"] == "'=web"


def test_what_is_not_billed_or_not_known_is_said(export):
    [plan] = (row for row in export.rows if row["x_BillingMode"] == "subscription")
    assert (Decimal(plan["BilledCost"]), Decimal(plan["ListCost"])) == (0, 1)
    floors = {
        row["SkuMeter"]
        for row in export.rows
        if row["x_CostBasis"] == "lower_bound" and row["ProviderName"] == "anthropic"
    }
    assert floors == {"output", "cache_read", "web_searches"}
    assert (export.json["rows"], export.json["unknown_cost_dispatches"]) == (len(export.rows), 1)
    assert "1 dispatch of unknown cost" in export.stderr


def test_the_export_reconciles_with_its_own_journal(export, journal):
    result = runtally("reconcile", export.path, "--json", journal=journal).json
    assert (result["matched"], result["open"]) == (4, 0)


@pytest.mark.skipif(not VALIDATOR, reason="RUNTALLY_TEST_FOCUS_VALIDATOR names no program")
def test_the_finops_foundations_validator_passes_it(export):
    # It looks for its list of currencies under the working folder.
    [packages] = Path(VALIDATOR).parents[1].glob("lib/python3.1[2-9]/site-packages")

    def failures():
        words = ["--data-file", export.path, "--validate-version", "1.2", "--block-download"]
        done = subprocess.run([VALIDATOR, *words], cwd=packages, capture_output=True, text=True)
        return set(re.findall(r"(\S+): FAIL", done.stdout))

    # InvoiceId must be null (C-004) or not null (C-005), and the side not taken is listed.
    assert failures() == {"InvoiceId-C-005-C"}
    export.path.write_text(export.path.read_text().replace(",Usage,", ",Tokens,"))
    assert any(rule.startswith("ChargeCategory") for rule in failures())
