import re
from base64 import b64encode
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from fakes.cli import runtally
from fakes.runs import HOSTILE, frame, playtest
from fakes.streams import NOON, RATE, call, click, start, usage
from runtally.drivers.system import this_runner
from runtally.journal import events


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


def page_of(journal, *flags, status=0):
    path = journal.root.parent / "page.html"
    assert runtally("replay", *flags, "--html", path, journal=journal).returncode == status
    return path


def record(journal, name, *happened):
    with journal.writer(name) as writer:
        writer.extend(happened)


def test_lost_lines_are_shown_as_lost(visit, journal):
    playtest(journal)
    lines = (path := journal.path("runs/run-1")).read_text().splitlines(keepends=True)
    for marks in (('"action.started"', '"step":2'), ('"screen.observed"', '"step":3')):
        [at] = [n for n, line in enumerate(lines) if all(mark in line for mark in marks)]
        lines[at] = lines[at].replace('"at":"2', '"at":"3')
    path.write_text("".join(lines))
    page = visit(page_of(journal, status=3), "#step-3")
    expect(page.locator("h1 .tag")).to_have_text(["failed", "incomplete"])
    expect(page.locator("#gap")).to_contain_text("is lost")
    expect(page.locator("#findings")).to_contain_text("may be wrong")
    page.locator("#findings li > a").click()
    shows(page, journal, 2)
    expect(page.locator("#words")).to_have_text('click "Bell" (its start is lost)')


def test_the_ring_shows_before_only_where_the_control_was_and_a_step_is_under_way(visit, journal):
    def on_screen(step, text):
        return events.ScreenObserved(
            step=step, url="/", title="", text=text, frame=frame(journal, 1)
        )

    boxes = '- button "Near" [box=0,0,80,40]\n- button "Far" [box=0,3000,80,40]'
    phone = events.Setup(width=400, height=800)
    record(
        journal,
        "runs/live",
        events.RunStarted(kind="play", subject="game", runner=this_runner(), setup=phone),
        on_screen(0, boxes),
        *click(1, "Near", x=40, y=20)[:-1],
        on_screen(1, boxes),
        *click(2, "Far", x=40, y=400)[:-1],
        on_screen(2, ""),
        click(3, "Next")[0],
    )
    page = visit(page_of(journal), "#step-2")
    expect(page.locator("#spot")).to_have_attribute("style", "left: 10%; top: 50%;")
    screen = page.locator("#screen").bounding_box()
    assert screen["height"] == pytest.approx(screen["width"] * 2, abs=3)
    page.keyboard.press("b")
    expect(page.locator("#spot")).to_be_hidden()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#spot")).to_be_visible()
    page.keyboard.press("End")
    expect(page.locator("#words")).to_have_text('click "Next": under way')


def test_on_a_phone_a_clue_brings_its_event_into_view_and_escape_leaves_the_search(visit, written):
    page = visit(written(), width=360)
    for link in page.locator("#diagnosis a").all():
        link.click()
        expect(
            page.locator(f'.chosen a[href="{page.evaluate("location.hash")}"]')
        ).to_be_in_viewport(ratio=0.9)
    page.keyboard.type("/bell")
    page.keyboard.press("Escape"), page.keyboard.press("Home")
    expect(page.locator("#search")).to_have_value("bell")
    assert page.url.endswith("#step-0")


def test_after_a_job_the_page_is_the_jobs_and_a_player_can_be_picked(visit, journal):
    runs = {"job-1": ("fresh-eyes", 1), "job-2": (HOSTILE, 2), "job-3": ("speedrunner", None)}
    record(journal, "jobs/job", events.JobStarted(subject="game", run_ids=tuple(runs)))
    crash = events.NoteAdded(text="Uncaught Error: bell", source="exception", severity="major")
    for name, (persona, at) in runs.items():
        started = events.RunStarted(kind="play", subject="game", persona=persona, job_id="job")
        played = (e for n in (1, 2) for e in click(n, f"{name} {n}", *[crash] * (n == at)))
        record(journal, f"runs/{name}", started, *played, events.RunEnded(reason="finished"))
    assert "job-3 1" in runtally("replay", "--actions", journal=journal).stdout
    assert runtally("replay", "latest", "--json", journal=journal).json["id"] == "job-3"

    page = visit(page_of(journal))
    expect(page.locator(".seen")).to_have_text(
        re.compile(r"^Seen by fresh-eyes at step 1, </script><img.* at step 2$")
    )
    page.locator("#players input").nth(2).click()
    expect(page.locator("#diagnosis h3:visible code")).to_have_text(["job-2"])
    steps = page.locator("#moments [data-type=action]:visible span")
    expect(steps).to_have_text(['click "job-2 1"', 'click "job-2 2"'])
    page.keyboard.press("ArrowLeft"), page.keyboard.press("ArrowLeft")
    expect(page.locator("#words")).to_have_text('click "job-2 1"')
    page.keyboard.press("f")
    expect(page.locator("#words")).to_have_text('click "job-2 2"')
    page.locator(".seen a").first.click()
    expect(steps).to_have_text(['click "job-1 1"', 'click "job-1 2"'])
    page.locator("#players input").nth(2).focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#findings")).to_contain_text("This player saw none.", use_inner_text=True)
    expect(page.locator(".findings > li")).to_be_hidden()


@pytest.fixture
def captured(journal):
    def made(number, used, model="sonnet"):
        at = NOON + timedelta(hours=number)
        started = start(dispatch_id=f"call-{number}", model=model, called_at=at)
        return call(used, started=started, request_id=f"<b>req{number}")

    record(
        journal,
        "runs/program",
        events.RunStarted(kind="capture", subject="program"),
        events.RateRecorded(rate=RATE),
        *(event for number in range(60) for event in made(number, usage(1000, 0))),
        *made(60, usage(100_000, 0, cache_read=1_000_000, cache_write=4000)),
        *made(61, usage(), model="mystery"),
    )
    return journal


def test_a_captured_run_has_its_models_and_dearest_calls_and_prints_whole(visit, captured):
    page = visit(page_of(captured))
    expect(page.locator("#models td")).to_have_text(
        [
            *("sonnet", "61", "160,000", "1,000,000", "4,000", "0", "$0.7950"),
            *("mystery", "1", "1,000", "0", "0", "50", "unknown"),
        ]
    )
    page.locator("#dearest a").first.click()
    chosen = page.locator(".chosen")
    expect(chosen).to_be_in_viewport()
    for words in ("2026-06-24 00:00:00", "call-60 · <b>req60", "1,000,000 cache read", "$0.6150"):
        expect(chosen).to_contain_text(words)
    page.locator("#diagnosis dt:text('Unpriced') + dd a").click()
    expect(chosen).to_contain_text("call-61")
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    clipped = "list => list.scrollHeight > list.clientHeight"
    assert page.locator("#moments").evaluate(clipped)
    page.emulate_media(media="print")
    assert not page.locator("#moments").evaluate(clipped)


def test_a_page_up_to_a_day_has_that_day_and_says_that_it_is_narrowed(visit, captured):
    page = visit(page_of(captured, "--to", "2026-06-21"))
    expect(page.locator("#moments [data-type=dispatch]")).to_have_count(12)
    expect(page.locator("#narrowed")).to_contain_text("up to 2026-06-21 23:59:59 UTC")
    page.locator("#dearest a").first.click()
    expect(page.locator("#absent")).to_be_in_viewport()
    expect(page.locator(".chosen")).to_have_count(0)


def test_a_shared_worlds_screens_are_side_by_side_as_they_were_at_each_moment(
    visit, journal, tmp_path
):
    def look(step, shade):
        return events.ScreenObserved(
            step=step, url="/", title="", text="", frame=frame(journal, shade)
        )

    def arrive(name, other):
        return events.RunStarted(kind="play", subject="Lobby", persona=name, shared_with=(other,))

    fault = events.NoteAdded(text="No hand", source="exception", severity="major")
    story = [
        ("jobs/j", [events.JobStarted(subject="Lobby", run_ids=("j-1", "j-2"))]),
        ("runs/j-1", [arrive("host", "j-2"), look(0, 10), events.MessageSent(text=HOSTILE)]),
        ("runs/j-2", [arrive("guest", "j-1"), look(0, 20), *click(1, "Wave")[:-1], look(1, 21)]),
        ("runs/j-1", [fault, look(0, 11)]),
    ]
    for stream, told in story:
        with journal.writer(stream) as writer:
            writer.extend(told)
    assert runtally("replay", "j", "--html", tmp_path / "job.html", journal=journal).returncode == 0
    page = visit(tmp_path / "job.html", width=390)
    host, guest = page.locator("#panes figure").all()

    def panes_show(*shades):
        for pane, shade in zip((host, guest), shades, strict=False):
            data = b64encode(journal.evidence_path(frame(journal, shade)).read_bytes()).decode()
            expect(pane.locator("img")).to_have_attribute("src", f"data:image/png;base64,{data}")

    page.keyboard.press("Home")
    panes_show(10)
    expect(guest).to_contain_text("Not in the game yet.")
    page.keyboard.press("ArrowRight")
    panes_show(10, 20)
    page.locator("#findings li > a").click()
    panes_show(11, 21)
    left, right = host.bounding_box(), guest.bounding_box()
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"] <= 390 - right["width"]
    expect(page.locator("[data-type=message]")).to_contain_text("host </script><img src=//x")
