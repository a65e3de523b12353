import gzip
import json
from datetime import date
from decimal import Decimal

import pytest

from fakes.cli import runtally
from fakes.month import bill
from fakes.streams import NOON, call, start, usage
from runtally.drivers.statements import Reading, Selection, read_statements
from runtally.journal import BadInput

CUR = (
    "lineItem/UsageStartDate,lineItem/UsageEndDate,lineItem/LineItemType,lineItem/UsageType,"
    "product/ProductName,lineItem/CurrencyCode,lineItem/UnblendedCost"
)
HOUR = "2026-06-21T10:00:00Z,2026-06-21T11:00:00Z"
CLAUDE = f"{HOUR},Usage,InputTokens,Claude Haiku 4.5 (Amazon Bedrock Edition),USD,1.10"
STORAGE = f"{HOUR},Usage,Storage,Amazon S3,USD,7"
AZURE = "UsageDate,CostUSD,Cost,ForecastCost,Currency"
REPORT = "Date,Service description,List cost ({0}),Unrounded subtotal ({0}),Subtotal ({0})"
GEMINI = "2026-06-21,Gemini API,3.00,2.001000,2.00"
EUROS = {"EUR": Decimal("1.10")}


@pytest.fixture
def saved(tmp_path):
    def saved(*lines):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.csv"
        path.write_text("\n".join(lines) + "\n")
        return path

    return saved


def read(*paths, **reading):
    return read_statements(paths, Selection(date.min, date.max, {}), Reading(**reading))


def told(read):
    return {(x.provider, x.day.day, x.token_type): float(x.usd) for x in read.lines if x.usd}


@pytest.mark.parametrize("header", [CUR, CUR.replace("lineItem/", "line_item_").lower()])
def test_aws_charges_keep_their_kind(saved, header):
    others = (
        f"{HOUR},{kind},,,USD,{usd}"
        for kind, usd in (("Tax", 1), ("EdpDiscount", -2), ("RIFee", 3))
    )
    found = told(bill(saved(header, CLAUDE, *others)))
    assert {key[2]: usd for key, usd in found.items()} == {
        None: 1.1,
        "tax": 1,
        "credit": -2,
        "purchase": 3,
    }


def test_bedrock_is_one_service_though_each_model_is_sold_as_its_own(saved):
    chosen = bill(saved(CUR, CLAUDE, STORAGE), service=["Amazon Bedrock"])
    assert (told(chosen), chosen.statements[0].excluded_usd) == ({("cloud", 21, None): 1.1}, 7)


def test_a_reports_parts_and_two_clouds_go_together_but_a_second_copy_does_not(saved):
    parts = saved(CUR, CLAUDE), saved(CUR, STORAGE), saved(AZURE, "2026-06-21,1,1,,USD")
    assert sum(line.usd for line in bill(*parts).lines) == Decimal("9.10")
    with pytest.raises(BadInput, match="counted twice"):
        bill(*parts, saved(CUR, CLAUDE.replace("1.10", "1.20")))


def test_a_report_that_is_still_packed_reads_like_the_plain_one(tmp_path):
    (path := tmp_path / "cur.csv.gz").write_bytes(gzip.compress(f"{CUR}\n{CLAUDE}\n".encode()))
    (plain := tmp_path / "cur.csv").write_text(f"{CUR}\n{CLAUDE}\n")
    assert told(bill(path)) == told(bill(plain)) == {("cloud", 21, None): 1.1}


def test_azures_own_dollars_are_read_and_its_forecast_is_not(saved):
    found = bill(saved(AZURE, "2026-06-21,10.00,9.20,,EUR", "2026-06-22,,,5,EUR"))
    assert (told(found), found.covers[0].last_day.day) == ({("cloud", 21, None): 10}, 21)


def test_azures_details_are_in_the_billing_currency(saved):
    header = "Date,MeterId,ChargeType,CostInUsd,CostInBillingCurrency,BillingCurrencyCode"
    path = saved(header, "06/21/2026,m,Usage,0,10,EUR", "06/21/2026,m,Purchase,0,20,EUR")
    assert told(read(path, fx=EUROS)) == {("cloud", 21, None): 11, ("cloud", 21, "purchase"): 22}


def test_a_row_for_each_month_is_pointed_out(saved):
    found = bill(saved(AZURE, "2026-05-01,1,1,,USD", "2026-06-01,1,1,,USD"))
    assert "a row for each month" in found.statements[0].warnings[0]


def test_googles_report_has_its_tax_below_the_rows(saved):
    below = ",,Subtotal,2.001,2.00", ",,Tax,0.40,0.40", ",,Filtered total,2.401,2.40"
    found = bill(saved(REPORT.format("$"), GEMINI, *below))
    assert told(found) == {("google", 21, None): 2.001, ("google", 21, "tax"): 0.4}
    assert any("other dollars" in warning for warning in found.statements[0].warnings)
    with pytest.raises(BadInput, match="line 3: it has no Date"):
        bill(saved(REPORT.format("$"), GEMINI, ",Gemini API,1,1,1"))


@pytest.mark.parametrize(
    ("sign", "code"), [("€", "EUR"), ("R$", "BRL"), ("AUD", "AUD"), ("zł", "PLN"), ("kr", "KR")]
)
def test_a_currency_in_the_header_is_not_taken_for_dollars(saved, sign, code):
    with pytest.raises(BadInput, match=f"is in {code}"):
        bill(saved(REPORT.format(sign), GEMINI))


def test_googles_cost_table_has_its_currency_above_the_header(saved):
    header = "Service description,Cost type,Usage start date,Usage end date,Unrounded Cost ($)"
    path = saved("Currency,AUD", header, "Vertex AI,Usage,2026-06-21,2026-06-21,10")
    found = read(path, fx={"AUD": Decimal("0.7")})
    assert (told(found), found.covers[0].clouds) == ({("google", 21, None): 7}, ("vertex",))


def test_googles_cost_table_covers_its_end_date(saved):
    header = "Service description,Usage start date,Usage end date,Cost ($)"
    [cover] = read(saved(header, "Vertex AI,2026-06-01,2026-06-30,10")).covers
    assert (cover.first_day, cover.last_day) == (date(2026, 6, 1), date(2026, 6, 30))


def test_bigquerys_rows_have_their_credits_inside(saved):
    row = {
        "service": {"description": "Vertex AI"},
        "usage_start_time": "2026-06-21 10:00:00 UTC",
        "cost": 5,
        "currency": "USD",
        "credits": [{"amount": -1.5}, {"amount": "-0.5"}],
    }
    path = saved(json.dumps(row), json.dumps(row | {"credits": []}))
    assert told(bill(path)) == {("google", 21, None): 10, ("google", 21, "credit"): -2}


@pytest.mark.parametrize(
    "lines",
    [
        ("date,usage,byok_usage_inference,requests", "2026-06-21 00:00:00,0.35,9,1"),
        ("Date,Slug,Usage,BYOK Usage,Requests", "2026-06-21 00:00:00,a/b,0.35,9,1"),
        ('{"data": [{"date": "2026-06-21", "usage": 0.35, "byok_usage_inference": 9}]}',),
    ],
)
def test_openrouters_day_matches_the_charges_that_it_stated(saved, journal, lines):
    with journal.writer("runs/a") as writer:
        started = start(engine="openrouter", model="a/c", called_at=NOON)
        writer.extend(call(usage(), started=started, reported_usd=Decimal("0.35")))
    result = runtally("reconcile", saved(*lines), "--json", journal=journal).json
    assert (result["billed_usd"], result["matched"], result["open"]) == ("0.35", 1, 0)


MAP = "--map", "time=Tag", "--map", "cost=Betrag"


def test_a_mapped_bill_in_euros_closes_and_reproduces_without_its_flags(saved, journal):
    with journal.writer("runs/a") as writer:
        started = start(model="claude-haiku-4-5", called_at=NOON)
        writer.extend(call(usage(1_105_400, 0), started=started))
    path = saved("Tag;Modell;Betrag", "21.06.2026;Claude Haiku 4.5;1,00 €")
    flags = *MAP, "--map", "model=Modell", "--provider", "Anthropic", "--fx", "eur=1.10"
    assert runtally("close", path, *flags, "--name", "june", journal=journal).returncode == 0
    path.unlink()
    again = runtally("close", "--show", "june", "--json", journal=journal).json
    assert again["reproduced"]
    assert again["result"]["statements"][0]["fx"] == {"EUR": "1.1"}
    assert again["result"]["lines"][0]["rounding_usd"] == "0.0055"
    assert "1 EUR = $1.10" in runtally("close", "--show", "june", journal=journal).stdout


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "--map time=NAME"),
        (MAP, "Say who sent"),
        (MAP[:2], "both time=NAME and cost=NAME"),
        ((*MAP, "--provider", "acme"), "--provider: runtally knows no provider 'acme'"),
        ((*MAP, "--map", "model=Nope", "--provider", "groq"), "Tag, Betrag, Nope"),
        ((*MAP, "--provider", "groq"), "--fx GBP=RATE"),
        ((*MAP, "--map", "currency=Geld", "--provider", "groq"), "both EUR and GBP"),
        (("--fx", "GBP=1,25"), "as in EUR=1.10"),
        (("--fx", "GBP=0"), "as in EUR=1.10"),
        (("--fx", "GBP=1", "--fx", "GBP=2"), "two values"),
    ],
)
def test_a_mistake_says_what_to_give(saved, tmp_path, flags, said):
    done = runtally(
        "reconcile", saved("Tag,Betrag,Geld", "2026-06-21,£1,EUR"), *flags, cwd=tmp_path
    )
    assert done.returncode == 2
    assert said in done.stderr


def test_a_bill_is_totalled_with_no_journal_unless_one_was_named(saved, tmp_path, journal):
    path = saved(AZURE, "2026-06-21,10,10,,USD")
    done = runtally("reconcile", path, "--fx", "EUR=1.1", "--json", cwd=tmp_path)
    assert (done.returncode, done.json["billed_usd"]) == (1, "10")
    assert "no journal" in done.stderr
    assert "--fx was not used" in done.stderr
    assert [*tmp_path.iterdir()] == [path]
    named = runtally("reconcile", path, "--json", journal=journal)
    assert named.json["error"]["code"] == "no_journal"
