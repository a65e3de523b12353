from playwright.sync_api import expect

from fakes.cli import runtally
from fakes.streams import NOON, call, start, usage

STATEMENT = """\
usage_date_utc,model,workspace,api_key,token_type,cost_usd
2026-06-21,Claude Haiku 4.5,Default,key,input_no_cache,4.00
2026-06-22,</td><script>alert(1)</script>,Default,key,output,1.00
"""


def test_the_page_charts_each_day_and_keeps_a_statements_text_as_text(visit, journal, tmp_path):
    with journal.writer("runs/a") as writer:
        writer.extend(
            call(usage(2_000_000, 0), started=start(model="claude-haiku-4-5", called_at=NOON))
        )
    (tmp_path / "bill.csv").write_text(STATEMENT)
    assert (
        runtally(
            "reconcile", "bill.csv", "--html", "bill.html", cwd=tmp_path, journal=journal
        ).returncode
        == 1
    )
    page = visit(tmp_path / "bill.html", width=360)
    heights = [bar.get_attribute("style") for bar in page.locator(".day > i").all()]
    assert heights == [f"height:{percent}%" for percent in (100.0, 50.0, 25.0, 0.0)]
    expect(page.locator("#days tfoot td")).to_have_text(
        ["Total", "5.00", "2.00", "3.00", "3.00", "0 of 2"]
    )
    expect(page.locator("#lines")).to_contain_text("</td><script>alert(1)</script>")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".wide").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
    assert page.pdf().startswith(b"%PDF")
