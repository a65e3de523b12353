"""The post-mortem page of a long run: 10,000 events and 500 frames that compress badly."""

from collections.abc import Iterator
from io import BytesIO
from itertools import islice

from PIL import Image
from playwright.sync_api import sync_playwright

from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.web import find_browser
from runtally.journal import RUNS, Journal, events
from runtally.tools.benchmarks._journals import dispatch_events
from runtally.tools.benchmarks._rounds import Bench, runtally_seconds, seconds, tell

_PAINTED = """async () => {
    await document.getElementById("frame").decode();
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""


def page(bench: Bench) -> None:
    journal, file = Journal(bench.folder), bench.folder / "run.html"
    with journal.writer(RUNS.stream("long")) as writer:
        writer.extend(_events(journal, bench.size(500)))
    tell("making the page", [runtally_seconds(journal.root, "replay", "--html", file)], " s")
    tell("its size", [file.stat().st_size / 2**20], " MiB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())

        def opening() -> float:
            with browser.new_page(offline=True) as tab:
                return seconds(lambda: (tab.goto(file.as_uri()), tab.evaluate(_PAINTED)))

        tell("opening it, to the first painted frame", bench.in_turns({"": opening})[""], " s")


def _events(journal: Journal, steps: int) -> Iterator[events.Event]:
    calls = dispatch_events(0)
    yield events.RunStarted(kind="play", subject="a long run", controller="anthropic")
    for step in range(1, steps + 1):
        yield from islice(calls, 12)
        yield events.ActionStarted(
            step=step, action=events.Click(x=step, y=step % HEIGHT), why="To see."
        )
        yield from (
            events.NoteAdded(text=f"Remark {n} on step {step}", source="controller")
            for n in range(5)
        )
        yield events.ActionEnded(step=step, changed=True, x=step, y=step % HEIGHT)
        yield events.ScreenObserved(
            step=step, url="/", title="Game", text="", frame=_frame(journal)
        )
    yield events.RunEnded(reason="action_limit")


def _frame(journal: Journal) -> str:
    noise = Image.merge("RGB", [Image.effect_noise((160, 90), 60) for _ in range(3)])
    noise.resize((WIDTH, HEIGHT)).save(png := BytesIO(), "PNG", compress_level=1)
    return journal.keep_evidence(png.getvalue(), "png")
