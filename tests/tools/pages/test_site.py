import re
from contextlib import ExitStack
from decimal import Decimal
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from fakes import admissions
from fakes.cli import runtally
from fakes.gateway import serving
from fakes.month import COST, HAIKU, call, catalogue, costs, record, write_csv
from fakes.month import bill as read_bill
from fakes.runs import HOSTILE, playtest
from fakes.streams import click
from runtally.drivers.audit import close_period
from runtally.drivers.system import this_runner
from runtally.journal import Journal
from runtally.journal.events import Budget, RunEnded, RunStarted
from runtally.projections.caps import GATEWAY
from runtally.projections.costs import Rates
from runtally.tools.site import Subject, _audit

MILLION = 10**6
JUNE = "/?month=2026-06"
TEAM = '"><img src=//x>&a=b#c'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    journal = Journal(folder / "journal")
    playtest(journal)
    budgets = (Budget(per="month", label="team=search", max_usd=Decimal(4)),)
    record(
        journal,
        [RunStarted(kind="capture", subject=GATEWAY, budgets=budgets)],
        call("2026-06-20T10:00", MILLION, labels={"team": TEAM}),
        call("2026-06-21T09:00", 3 * MILLION, dispatch_id="dear", labels={"team": "search"}),
        call("2026-06-21T10:00", model=HOSTILE),
        call("2026-06-22T10:00", MILLION, ended={"outcome": "cut", "usage_final": False}),
        *(call("2026-05-01T10:00", number + 1) for number in range(1020)),
        [RunEnded(reason="finished")],
    )
    with journal.writer("admissions/k") as writer:
        writer.extend([admissions.ASKED, admissions.PAID, admissions.SETTLED])
    bill = costs(folder / "june.csv", (20, "input_no_cache", "1.00"), (21, "input_no_cache", "9"))
    runtally("close", bill, "--name", "june", "--author", HOSTILE[:20], journal=journal)
    before = {path: path.read_bytes() for path in journal.root.rglob("*.jsonl")}
    with serving("view", journal, bill) as process:
        process.journal = journal
        yield process
    assert before == {path: path.read_bytes() for path in journal.root.rglob("*.jsonl")}


@pytest.fixture
def browse(browser):
    """Opens an address, and fails the test if the page logs anything or asks another site."""
    trouble = []
    with ExitStack() as stack:

        def open_page(site, path, width=1280):
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 800}))
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: trouble.append(what))
            ours = (f"{site.url}/", "data:")
            page.on("request", lambda asked: asked.url.startswith(ours) or trouble.append(asked))
            page.goto(site.url + path)
            return page

        yield open_page
    assert trouble == []


def by_mouse(page, target):
    with page.expect_navigation():
        target.click()


def by_keyboard(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    pytest.fail("Tab never reaches it")


@pytest.mark.parametrize("follow", [by_mouse, by_keyboard])
def test_from_a_gap_to_its_calls_and_their_run(site, browse, follow):
    page = browse(site, "/")
    follow(page, page.get_by_role("link", name="Reconciliation"))
    follow(page, page.locator("tr", has_text="2026-06-21").locator("a[href*='model=']").first)
    expect(page.locator(".list tbody tr").first).to_contain_text("dear")
    expect(page.locator(".cost").first).to_have_text("$3.00")
    follow(page, page.locator(".list a[href^='/runs/']").first)
    assert page.url.startswith(f"{site.url}/runs/june")
    expect(page.locator("nav [aria-current]")).to_have_text("Runs")


@pytest.mark.parametrize("follow", [by_mouse, by_keyboard])
def test_from_a_days_bar_to_its_calls(site, browse, follow):
    page = browse(site, JUNE)
    follow(page, page.get_by_role("link", name="May 2026"))
    follow(page, page.get_by_role("link", name="2026-05-01"))
    expect(page.locator(".list tbody tr")).to_have_count(100)
    expect(page.locator("td[data-name=in]").first).to_have_text("1,020")
    by_mouse(page, page.get_by_role("link", name="Next"))
    expect(page.locator("td[data-name=in]").first).to_have_text("920")


def test_a_long_runs_page_leads_to_the_calls_that_it_leaves_off(site, browse):
    page = browse(site, "/runs/june")
    expect(page.locator("#moments > li")).to_have_count(1003)
    page.locator("#dearest a").first.click()
    expect(page.locator(".chosen")).to_contain_text("$3.00")
    by_mouse(page, page.get_by_role("link", name="the list of its calls"))
    by_mouse(page, page.get_by_role("link", name="Last"))
    expect(page.locator(".list tbody tr")).to_have_count(24)


def test_spend_tells_measured_from_floor_and_unknown_with_budgets_beside_it(site, browse):
    page = browse(site, JUNE)
    days = [page.get_by_role("link", name=f"2026-06-{day}") for day in (20, 21, 22)]
    marks = [[day.locator(m).count() for m in ("i:not(.floor)", "i.floor", "b")] for day in days]
    assert marks == [[1, 0, 0], [1, 0, 1], [0, 1, 0]]
    expect(page.locator(".figures p").first).to_contain_text("at least $5.00")
    later = browse(site, "/")
    expect(later.locator("#budgets")).to_contain_text("team=search $4.00 a month")


def test_a_label_stays_text_in_the_page_the_address_and_the_form(site, browse):
    page = browse(site, JUNE)
    by_mouse(page, page.locator(".ways").get_by_text("team"))
    by_mouse(page, page.locator("#groups").get_by_text(TEAM))
    expect(page.get_by_label("Label")).to_have_value(f"team={TEAM}")
    expect(page.locator(".cost")).to_have_text(["$1.00"])
    page.get_by_label("Label").fill("team=search")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator(".cost")).to_have_text(["$3.00"])


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (JUNE, "<img src=//x"),
        ("/runs", "<img src=//x"),
        ("/runs/run-1", "<img src=//x"),
        ("/dispatches?from=2026-06-01", "<img src=//x"),
        ("/reconciliation", "runs/june, up to event 2051"),
        ("/closes", "</script><img"),
        ("/closes/june", "and reproduces"),
        ("/admissions", "$1.12"),
        ("/runs/k", "ha_1"),
    ],
)
def test_each_view_has_an_address_fits_a_phone_and_keeps_text_as_text(site, browse, path, words):
    page = browse(site, path, width=360)
    expect(page.locator("body")).to_contain_text(words)
    assert page.locator("img[src*='//x']").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_close_lists_its_heads_and_links_only_to_its_own_keys_calls(journal, tmp_path):
    calls = (call(input=MILLION, labels={"key": key}) for key in ("ours", "theirs"))
    record(journal, *calls, stream="runs/a")
    rows = (["2026-06-21", HAIKU, "", key, "input_no_cache", "1.00"] for key in ("ours", "theirs"))
    close_period(
        journal, read_bill(write_csv(tmp_path / "c.csv", COST, *rows), key=["ours"]), catalogue
    )
    request = SimpleNamespace(path_params={"name": "2026-06-21_2026-06-21"})
    page = _audit.close(Subject(journal, Rates(catalogue)), request)
    assert journal.head("runs/a").hash in page
    links = re.findall(r'href="(/dispatches\?[^"]*)"', page)
    assert links and all("label=key%3Dours" in link for link in links)


def test_what_was_not_spent_says_so(journal, tmp_path):
    record(journal, call(input=MILLION, billing="subscription"))
    (log := tmp_path / "log.jsonl").write_text(
        '{"ts":"2026-06-21","model":"m","input":1,"output":1}\n'
    )
    run = runtally("import", log, "--json", journal=journal).json["run_id"]
    runtally("import", "--undo", run, "--author", "Ada", "--reason", "A slip", journal=journal)
    with serving("view", journal) as site:
        assert "$1.00</b>of it subscription use" in site.http.get("/").text
        assert "finished, undone" in site.http.get("/runs").text
        assert "This import was taken back" in site.http.get(f"/runs/{run}").text


def test_a_run_is_followed_while_it_runs(journal, browse):
    with journal.writer("runs/live") as writer:
        writer.append(RunStarted(kind="play", subject="game", runner=this_runner()))
        with serving("view", journal) as site:
            page = browse(site, "/runs/live")
            started, *rest = click(1, "Lever")
            writer.append(started)
            expect(page.locator("#moments")).to_contain_text("Lever", timeout=20_000)
            writer.extend([*rest, RunEnded(reason="finished")])
            expect(page.get_by_label("Follow live")).to_have_count(0, timeout=20_000)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nowhere", 404),
        ("/runs/nobody", 404),
        ("/runs/..%2Fcloses%2Fjune", 404),
        ("/closes/never", 404),
        ("/?month=June", 400),
        ("/?month=9999-12", 200),
        ("/?by=colour", 400),
        ("/dispatches?from=yesterday", 400),
        ("/dispatches?label=team", 400),
        ("/dispatches?page=0", 400),
        (f"/dispatches?page={'0' * 20}1{'0' * 20}", 400),
        ("/dispatches?run=nobody", 404),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(site, path, status):
    answer = site.http.get(path)
    assert answer.status_code == status and "<nav" in answer.text


def test_it_answers_only_to_loopback_names_and_only_reads(site):
    asked = [site.http.get("/", headers={"host": h}) for h in ("localhost:1", "rebound.example")]
    assert [answer.status_code for answer in asked] == [200, 400]
    assert site.http.post("/").status_code == 405
