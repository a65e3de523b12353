from base64 import b64encode

import pytest
from playwright.sync_api import expect

from fakes.cli import runtally
from fakes.runs import frame, playtest


@pytest.fixture
def written(journal, tmp_path):
    playtest(journal)

    def write(*flags):
        done = runtally("replay", *flags, "--html", tmp_path / "run.html", journal=journal)
        assert done.returncode == 0
        return tmp_path / "run.html"

    return write


def shows(page, journal, step):
    data = b64encode(journal.evidence_path(frame(journal, step)).read_bytes()).decode()
    expect(page.locator("#frame")).to_have_attribute("src", f"data:image/png;base64,{data}")


def test_scrubbing_by_slider_and_keyboard(visit, written, journal):
    page = visit(written())
    shows(page, journal, 3)
    page.locator("#scrub").fill("1")
    shows(page, journal, 1)
    assert page.url.endswith("#step-1")
    assert page.locator("#spot").get_attribute("style") == "left: 50%; top: 25%;"
    page.keyboard.press("b")
    shows(page, journal, 0)
    page.keyboard.press("b"), page.keyboard.press("ArrowRight")
    shows(page, journal, 2)
    shows(visit(written(), "#step-1"), journal, 1)


def test_a_finding_leads_to_its_frame_and_its_text_stays_text(visit, written, journal):
    page = visit(written())
    page.locator("#findings li > a").click()
    shows(page, journal, 2)
    expect(page.locator(".chosen")).to_contain_text(
        r"</script><img src=//x onerror=alert(1)>[red]\x1b"
    )
    assert page.locator("img").count() == 1


def test_a_finding_leads_to_its_frame_when_the_timeline_leaves_it_out(visit, written, journal):
    page = visit(written("--type", "dispatch"))
    page.locator("#findings li > a").click()
    shows(page, journal, 2)
    expect(page.locator(".chosen")).to_have_count(0)


def test_filtering(visit, written):
    page = visit(written())
    page.locator("#filter").select_option(label="Actions")
    expect(page.locator("#moments li:visible b")).to_have_text(["step 1", "step 2", "step 3"])
    page.locator("#search").press_sequentially("bell")
    expect(page.locator("#moments li:visible b")).to_have_text(["step 2"])


def test_the_chart_tells_the_classes_apart_and_the_page_fits_a_phone(visit, written, journal):
    page = visit(written(), width=360)
    marks = [mark.get_attribute("class") for mark in page.locator(".plot .mark").all()]
    assert marks == ["mark measured", "mark streamed", "mark measured", "mark unmeasured"]
    expect(page.locator(".cap")).to_have_text("budget $0.05")
    expect(page.locator("#chain code")).to_have_text(journal.path("runs/run-1").read_text()[-67:-3])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_missing_or_altered_frame_is_a_labelled_gap(visit, written, journal):
    journal.evidence_path(frame(journal, 3)).unlink()
    journal.evidence_path(frame(journal, 2)).write_bytes(b"another picture")
    page = visit(written())
    expect(page.locator("#gap")).to_contain_text("missing")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#gap")).to_contain_text("does not match its hash")
