import re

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


def audited(journal, rows, *flags):
    folder = journal.root.parent
    (folder / "bill.csv").write_text("\n".join([STATEMENT.splitlines()[0], *rows]))
    runtally("reconcile", "bill.csv", "--html", "bill.html", *flags, cwd=folder, journal=journal)
    return folder / "bill.html"


def spend(journal, name, *calls):
    with journal.writer(f"runs/{name}") as writer:
        for used, at in calls:
            writer.extend(call(*used, started=start(model="claude-haiku-4-5", called_at=at)))


def test_it_gives_calls_tokens_and_sources_and_never_hides_incomplete(visit, journal):
    spend(journal, "a", *[([usage(1_000_000, 0)], NOON)] * 2, ([], NOON))
    spend(journal, "may", ([usage()], NOON.replace(month=5)))
    spend(journal, "b", ([usage()], NOON.replace(month=5)))
    path = journal.path("runs/b")
    path.write_text(path.read_text().replace("haiku", "haiko"))
    page = visit(audited(journal, STATEMENT.splitlines()[1:]))
    expect(page.locator("h1 .tag")).to_have_text(["2 open lines", "incomplete"])
    expect(page.locator(".usage")).to_have_text(["3 calls, at least 2,000,000 tokens", "no calls"])
    expect(page.locator("dt:text-is('Journal') + dd")).to_have_text(str(journal.root))
    expect(page.locator("dt:text-is('Made') + dd")).to_have_text(re.compile(r"^20\d\d-.* UTC$"))
    head, evidence = journal.head("runs/a"), page.locator("#evidence")
    expect(evidence).to_contain_text(f"runs/a, up to event {head.seq}{head.hash}")
    expect(evidence).to_contain_text("runs/b")
    expect(evidence).not_to_contain_text("runs/may")


def test_rounding_is_named_and_an_empty_period_is_not_accounted_for(visit, journal):
    spend(journal, "a", *(([usage(1_004_000, 0)], NOON.replace(day=day)) for day in (21, 22)))
    rows = [f"2026-06-{day},Claude Haiku 4.5,Default,key,input_no_cache,1.00" for day in (21, 22)]
    page = visit(audited(journal, rows))
    expect(page.locator("h1 .tag")).to_have_text(["all accounted for"])
    expect(page.locator("dt:text('Rounding') + dd")).to_contain_text("The gap is the statement's")
    expect(page.locator("#days .footnote")).to_contain_text("may not add up")
    apart = [row.replace("-21", "-01").replace("-22", "-10") for row in rows]
    expect(visit(audited(journal, apart)).locator(".footnote")).to_have_count(0)
    page = visit(audited(journal, apart, "--from", "2026-06-04", "--to", "2026-06-05"))
    expect(page.locator("h1 .tag")).to_have_text(["nothing to compare"])
