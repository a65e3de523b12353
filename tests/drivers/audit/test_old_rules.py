"""`closed-by-0.1` was written by that release, with a call for each rule that has changed since."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from runtally.drivers.audit import reconcile, reproduce
from runtally.drivers.prices import list_rate, load_rates
from runtally.drivers.reading import sources
from runtally.journal import CLOSES, BadInput, Journal
from runtally.projections.audit import figures_sha256, inputs_of
from runtally.projections.costs import no_catalogue


@pytest.fixture
def old(tmp_path):
    return Journal(shutil.copytree(Path(__file__).with_name("closed-by-0.1"), tmp_path / "old"))


@pytest.mark.parametrize("catalogue", [list_rate, no_catalogue])
def test_it_reproduces_with_nothing_changed_since(old, catalogue):
    close = reproduce(old, "june", catalogue)
    assert (close.reproduced, close.problems, close.now, close.changed) == (True, [], None, [])


def test_todays_rules_give_other_figures_for_the_same_month(old):
    bill = inputs_of(old.read(CLOSES.stream("june"))).bill
    today, close = reconcile(bill, sources(old), load_rates()), reproduce(old, "june", list_rate)
    assert figures_sha256(today) != close.closed.figures_sha256
    assert today.journal_usd > close.result.journal_usd


def test_a_close_under_a_later_releases_rules_is_not_worked_out_wrongly(old):
    inputs = inputs_of(old.read(CLOSES.stream("june")))
    with pytest.raises(BadInput, match="Upgrade"):
        replace(inputs, rules=99).rates(list_rate)
