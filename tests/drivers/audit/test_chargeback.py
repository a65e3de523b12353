"""Labels against a bill: narrowing both sides, and splitting what was billed."""

from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.cli import runtally
from fakes.month import COST, HAIKU, bill, call, catalogue, costs, reconciled, record, write_csv
from runtally.drivers.audit import close_period, reconcile, reproduce
from runtally.drivers.reading import sources
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.tools.views.reconciliation import chargeback_rows

MILLION = 1_000_000


def by(name, tokens, label="team"):
    return call(input=tokens, labels={label: name} if name else None)


def split(journal, *paths):
    view = reconcile(bill(*paths), sources(journal), Rates(catalogue), label="team")
    assert sum(share.billed_usd for share in view.chargeback.shares) == view.billed_usd
    assert sum(share.journal_usd for share in view.chargeback.shares) == (view.journal_usd or 0)
    return {share.value: str(share.billed_usd) for share in view.chargeback.shares}


def test_a_filter_leaves_other_keys_calls_aside_and_keeps_unlabelled_ones(journal, tmp_path):
    names = "Ours", "key_01", None, "theirs"
    record(journal, *(by(name, MILLION, "key") for name in names))
    rows = (
        ["2026-06-21", HAIKU, "", name, "input_no_cache", usd, key]
        for name, key, usd in (("ours", "key_01", "3.00"), ("theirs", "key_02", "1.00"))
    )
    path = write_csv(tmp_path / "c.csv", [*COST, "api_key_id"], *rows)
    view = reconciled(journal, path, key=["ours"])
    assert (view.journal_usd, view.open, view.not_compared) == (3, 0, {"other keys": 1})
    name = close_period(journal, bill(path, key=["ours"]), catalogue).name
    record(journal, by("theirs", MILLION, "key"), stream="runs/later")
    close = reproduce(journal, name, catalogue)
    assert (close.reproduced, close.late) == (True, [])


def test_a_label_that_the_bill_does_not_know_is_anothers_only_if_the_bill_names_no_other(
    journal, tmp_path
):
    record(journal, by("ours", MILLION, "key"), by("a-proxys-key", MILLION, "key"))
    rows = [["2026-06-21", HAIKU, "", key, "input_no_cache", "2.00"] for key in ("ours", "theirs")]
    whole = reconciled(journal, write_csv(tmp_path / "whole.csv", COST, *rows), key=["ours"])
    assert (whole.journal_usd, whole.not_compared) == (2, {})
    own = reconciled(journal, write_csv(tmp_path / "own.csv", COST, rows[0]), key=["ours"])
    assert (own.journal_usd, own.not_compared) == (1, {"other keys": 1})


def test_a_team_pays_for_its_own_calls_and_the_rest_has_its_own_line(journal, tmp_path):
    record(journal, by("a", MILLION), by("b", 2 * MILLION), by(None, MILLION))
    path = costs(tmp_path / "c.csv", (21, "input_no_cache", "10.00"), (21, "tax", "0.50"))
    assert split(journal, path) == {"b": "2.00", "a": "1.00", None: "7.50"}


def test_a_discount_and_rounding_are_shared(journal, tmp_path):
    record(journal, *(by(name, MILLION) for name in "abc"))
    path = costs(tmp_path / "c.csv", (21, "input_no_cache", "1.00"))
    assert split(journal, path) == {"a": "0.34", "b": "0.33", "c": "0.33", None: "0.00"}


def test_a_bill_with_fractions_of_a_cent_is_shown_in_cents_that_add_up(journal, tmp_path):
    record(journal, *(by(name, 1_004_900) for name in "abc"))
    month = bill(costs(tmp_path / "c.csv", (21, "input_no_cache", "3.0147")))
    view = reconcile(month, sources(journal), Rates(catalogue), label="team")
    assert chargeback_rows(view.chargeback) == [
        ["a", "1.01", "1.01"],
        ["b", "1.00", "1.00"],
        ["c", "1.00", "1.00"],
        ["(not attributed)", "0.00", "0.00"],
        ["Total", "3.01", "3.01"],
    ]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "c", None]), st.integers(1, 10**7)), max_size=6),
    st.lists(st.decimals(-5, 30, places=2) | st.decimals(0, 1, places=9), min_size=1, max_size=2),
)
def test_the_shares_always_add_up_to_the_bill(tmp_path_factory, calls, amounts):
    folder = tmp_path_factory.mktemp("month")
    record(journal := Journal(folder / "journal"), *(by(*each) for each in calls))
    rows = ((21 + n, "input_no_cache", f"{usd:f}") for n, usd in enumerate(amounts))
    shares = split(journal, costs(folder / "c.csv", *rows))
    assert all(Decimal(usd) >= 0 for name, usd in shares.items() if name)


def test_the_commands_group_and_split_by_a_label(journal, tmp_path):
    record(journal, by("=search", MILLION), by("<b>", MILLION), by(None, MILLION))
    groups = runtally("economics", "--by", "label:team", "--by", "day", "--csv", journal=journal)
    assert [line.split(",")[:3] for line in groups.stdout.splitlines()] == [
        ["label:team", "day", "dispatches"],
        *([name, "2026-06-21", "1"] for name in ("<b>", "'=search", "not-recorded")),
    ]
    assert '{""team"":""<b>""}' in runtally("export", journal=journal).stdout
    path, page = costs(tmp_path / "c.csv", (21, "input_no_cache", "3.00")), tmp_path / "r.html"
    done = runtally("reconcile", path, "--by", "label:team", "--html", page, journal=journal)
    assert (done.returncode, "(not attributed)" in done.stdout) == (0, True)
    assert "<td>&lt;b&gt;</td>" in page.read_text()
    assert runtally("economics", "--by", "label:", journal=journal).returncode == 2


def test_a_share_with_no_price_is_unknown_and_a_label_that_no_call_has_is_named(journal, tmp_path):
    record(journal, call(input=MILLION, model="unlisted", labels={"team": "a"}))
    month = bill(
        write_csv(tmp_path / "c.csv", COST, ["2026-06-21", "unlisted", "", "", "input", "4.50"])
    )
    view = reconcile(month, sources(journal), Rates(catalogue), label="team")
    assert next((s.value, s.journal_usd, s.basis) for s in view.chargeback.shares) == (
        "a",
        None,
        "unknown",
    )
    mistyped = reconcile(month, sources(journal), Rates(catalogue), label="tem")
    assert "has the label tem" in mistyped.warnings[-1]


def test_a_share_is_complete_only_if_all_its_calls_are(journal, tmp_path):
    cut = call(input=MILLION, labels={"team": "cut"}, ended={"usage_final": False})
    record(journal, by("whole", MILLION), cut, by("silent", 0), by("some", MILLION), by("some", 0))
    month = bill(costs(tmp_path / "c.csv", (21, "input_no_cache", "5.00")))
    view = reconcile(month, sources(journal), Rates(catalogue), label="team")
    assert {s.value: (s.billed_usd, s.journal_usd, s.basis) for s in view.chargeback.shares} == {
        "whole": (1, 1, "complete"),
        "cut": (1, 1, "lower_bound"),
        "some": (1, 1, "lower_bound"),
        "silent": (0, None, "unknown"),
        None: (2, 0, "complete"),
    }
    shown = {name: journalled for name, _, journalled in chargeback_rows(view.chargeback)}
    assert (shown["cut"], shown["silent"], shown["Total"]) == ("1.00+", "?", "3.00+")
