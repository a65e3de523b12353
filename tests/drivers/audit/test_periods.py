"""A period is what was asked for, and a bill that is right reconciles."""

import subprocess
from datetime import date
from decimal import Decimal

import pytest

from fakes.cli import RUNTALLY, environment
from fakes.month import COST, HAIKU, bill, call, costs, reconciled, record, write_csv, write_json
from runtally.drivers.audit import reconcile
from runtally.drivers.prices import load_rates
from runtally.drivers.reading import sources
from runtally.journal import IMPORT_LOCK, BadInput
from runtally.journal.events import Usage
from runtally.projections.money import Cost

JUNE = {"first_day": date(2026, 6, 1), "last_day": date(2026, 6, 30)}
MILLION, JUNE_21, DAY = 1_000_000, 1782000000, 86400
FOCUS = ["ChargePeriodStart", "BilledCost", "BillingCurrency", "ChargeCategory", "ProviderName"]


def open_days(view):
    return [line.day.day for line in view.lines if not line.settled]


def test_days_with_no_row_before_between_and_after_the_bills_are_compared(journal, tmp_path):
    record(journal, *(call(f"2026-06-{day:02}T12:00", MILLION) for day in (2, 10, 15, 20, 25)))
    paths = [costs(tmp_path / f"{day}.csv", (day, "input_no_cache", "1.00")) for day in (10, 20)]
    view = reconciled(journal, *paths, **JUNE)
    assert (view.first_day, view.last_day) == tuple(JUNE.values())
    assert (view.journal_usd, open_days(view), view.not_compared) == (5, [2, 15, 25], {})
    assert "from 2026-06-21 to 2026-06-30" in "".join(view.warnings)
    assert open_days(reconciled(journal, *paths, last_day=JUNE["last_day"])) == [15, 25]
    assert open_days(reconciled(journal, *paths)) == []


def test_what_is_left_aside_is_given_in_dollars(journal, tmp_path):
    later, other = "2026-07-01T12:00", {"engine": "groq", "model": "unlisted"}
    record(journal, call(later, 2 * MILLION), call(later), call(input=5, **other))
    rows = (21, "output", "0.00"), (22, "output", "7.00")
    view = reconciled(journal, costs(tmp_path / "c.csv", *rows), last_day=date(2026, 6, 21))
    assert view.not_compared_cost == {
        "groq": Cost(None, "unknown"),
        "other days": Cost(Decimal(2), "lower_bound"),
    }
    assert view.statements[0].excluded_usd == 7


def test_a_close_waits_for_an_import(journal, tmp_path):
    record(journal, call(input=MILLION))
    path = costs(tmp_path / "c.csv", (21, "input_no_cache", "2.00"))
    words = [RUNTALLY, "close", path, "--journal", journal.root]
    with journal.lock(IMPORT_LOCK):
        closing = subprocess.Popen(
            words, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment()
        )
        assert b"Waiting for an import" in closing.stderr.readline()
        record(journal, call(input=MILLION), stream="runs/the-rest")
    closing.communicate()
    assert closing.returncode == 0


@pytest.mark.parametrize(
    ("started", "billed_by", "aside"),
    [
        ({"engine": "vertex"}, "Google Cloud", {}),
        ({"engine": "gemini", "billing": "cloud"}, "Google Cloud", {}),
        ({"engine": "anthropic", "billing": "cloud"}, "Google Cloud", {}),
        ({"engine": "anthropic", "billing": "cloud"}, "AWS", {}),
        ({"engine": "bedrock"}, "Amazon Web Services, Inc.", {}),
        ({"engine": "azure"}, "Microsoft", {}),
        ({"engine": "azure"}, "A Reseller", {}),
        ({"engine": "azure"}, "AWS", {"azure": 1}),
        ({"engine": "meta"}, "Metabase", {"meta": 1}),
    ],
)
def test_a_clouds_calls_meet_its_rows_in_focus(journal, tmp_path, started, billed_by, aside):
    record(journal, call(input=MILLION, **started))
    path = write_csv(tmp_path / "f.csv", FOCUS, ["2026-06-21", "1.00", "USD", "Usage", billed_by])
    view = reconciled(journal, path)
    assert (view.open, view.not_compared) == (len(aside), aside)


def page(*results, more=False):
    bucket = {"start_time": JUNE_21, "end_time": JUNE_21 + DAY, "results": list(results)}
    return {"data": [bucket], "has_more": more}


def used(kind, model, **counts):
    return {"object": f"organization.usage.{kind}.result", "model": model} | counts


def test_openais_completions_and_embeddings_go_together(journal, tmp_path):
    chat, vectors = {"engine": "openai", "model": "gpt-4o"}, {"engine": "openai", "model": "e"}
    record(journal, call(input=90, output=5, **chat), call(input=70, **vectors))
    pages = [
        page(used("completions", "gpt-4o", input_tokens=90, output_tokens=5)),
        page(used("embeddings", "e", input_tokens=70)),
    ]
    files = [write_json(tmp_path / f"{n}.json", each) for n, each in enumerate(pages)]
    for paths in (files, [write_json(tmp_path / "both.json", pages)]):
        view = reconciled(journal, *paths)
        assert (view.matched, view.open) == (3, 0)
    with pytest.raises(BadInput, match="overlap"):
        bill(files[1], write_json(tmp_path / "again.json", pages[1]))


def test_openais_current_line_items_match(journal, tmp_path):
    details = {"cache_write_12h": 100_000, "file_searches": 4}
    usage = Usage(input=0, cache_read=100_000, cache_write=150_000, output=0, details=details)
    ended = {"outcome": "completed", "usage": (usage,), "usage_final": True}
    record(journal, call(engine="openai", model="gpt-6.2-sol", ended=ended))

    def cost(item, usd, **more):
        return {"amount": {"value": usd, "currency": "usd"}, "line_item": item} | more

    money = page(
        cost("gpt-6.2-sol, cache writes - 12hr", 0.5),
        cost("gpt-6.2-sol, cache writes - 30min", 0.125),
        cost("New wording", 0.01, model="gpt-6.2-sol", token_type="input_cached"),
        cost("file search tool calls", 0.01),
    )
    counts = {"input_cached_tokens": 100_000, "input_cache_write_tokens": 150_000}
    counts |= {"input_cache_write_12h_tokens": 100_000, "input_tokens": 250_000, "output_tokens": 0}
    tokens = page(used("completions", "gpt-6.2-sol", **counts))
    paths = [
        write_json(tmp_path / name, it) for name, it in (("c.json", money), ("u.json", tokens))
    ]
    view = reconcile(bill(*paths), sources(journal), load_rates())
    assert (view.matched, view.open, view.basis) == (4, 0, "complete")


def test_a_floor_in_the_journal_makes_the_reconciliations_a_floor(journal, tmp_path):
    usage = Usage(input=MILLION, cache_read=0, cache_write=0, output=0, caveats=("it is odd",))
    record(journal, call(ended={"outcome": "completed", "usage": (usage,), "usage_final": True}))
    view = reconciled(journal, costs(tmp_path / "c.csv", (21, "input_no_cache", "1.00")))
    assert (view.basis, "it is odd" in "".join(view.warnings)) == ("lower_bound", True)


def test_a_bill_pasted_in_twice_is_refused_and_a_part_of_one_is_warned_of(tmp_path):
    rows = [[f"2026-06-{day}", HAIKU, "", "", "output", "1.00"] for day in (20, 21, 22)]
    for again in (rows, [[], COST, *rows]):
        with pytest.raises(BadInput, match="in it twice"):
            bill(write_csv(tmp_path / "c.csv", COST, *rows, *again))
    [warning] = bill(write_csv(tmp_path / "c.csv", COST, *rows, *rows[1:])).statements[0].warnings
    assert "2 rows that it also has earlier, the first on line 5" in warning


def test_rows_of_vertex_leave_the_calls_to_geminis_own_api_aside(journal, tmp_path):
    record(journal, call(input=MILLION, engine="vertex"), call(input=MILLION, engine="gemini"))
    row = ["2026-06-21", "1.00", "USD", "Usage", "Google Cloud"]
    path = write_csv(
        tmp_path / "f.csv", [*FOCUS, "ServiceName"], [*row, "Vertex AI"], [*row, "Gemini API"]
    )
    both, one = reconciled(journal, path), reconciled(journal, path, service=["Vertex AI"])
    assert (both.open, both.journal_usd, one.open, one.not_compared) == (0, 2, 0, {"gemini": 1})
