"""A small finished playtest, written to a real journal with real frames."""

from decimal import Decimal
from io import BytesIO

from msgspec.structs import replace
from PIL import Image

from fakes.streams import RATE, call, click, start, usage
from runtally.journal.events import (
    NavigationRefused,
    NoteAdded,
    RateRecorded,
    RunEnded,
    RunStarted,
    ScreenObserved,
)

HOSTILE = "</script><img src=//x onerror=alert(1)>[red]\x1b[2J**hi**"


def frame(journal, shade):
    Image.new("L", (1280, 720), shade).save(png := BytesIO(), "PNG")
    return journal.keep_evidence(png.getvalue(), "png")


def playtest(journal, name="run-1", *, last="Shop", error=HOSTILE, ends=True):
    def asking(**fields):
        return start(stage="play", projected_usd=Decimal("0.01"), **fields)

    def shown(events):
        return [*events[:-1], replace(events[-1], frame=frame(journal, events[-1].step))]

    failure = NoteAdded(text=error, source="exception", severity="major")
    events = [
        RunStarted(
            kind="play", subject=HOSTILE, controller="anthropic:sonnet", max_usd=Decimal("0.05")
        ),
        RateRecorded(rate=RATE),
        *shown([ScreenObserved(step=0, url="/", title="Game", text="")]),
        *call(usage(), started=asking()),
        *shown(click(1, "Start", x=640, y=180)),
        *call(usage(1000, 1), started=asking(), outcome="cut", usage_final=False),
        *call(usage(), started=asking(attempt=2)),
        *shown(click(2, "Bell", failure)),
        *shown(click(3, last, NavigationRefused(host="shop.example", via="page"), changed=False)),
        asking(),
        *[RunEnded(reason="error", detail="The provider failed.")] * ends,
    ]
    with journal.writer(f"runs/{name}") as writer:
        return writer.extend(events)
