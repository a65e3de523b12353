"""The post-mortem as a page."""

from base64 import b64encode
from collections.abc import Sequence

from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.replay import pictures
from runtally.journal import RUNS, Journal
from runtally.projections.play import action_words
from runtally.projections.replay import PostMortem, Recording, TimelineEntry, slides
from runtally.tools.output import inert
from runtally.tools.pages._cost_chart import cost_chart
from runtally.tools.pages._page import render
from runtally.tools.views.economics import summary
from runtally.tools.views.post_mortem import player_words, title_words
from runtally.tools.views.timeline import cost_of, elapsed, place

MAX_MOMENTS = 20_000


def replay_page(
    view: PostMortem, read: Sequence[Recording], moments: Sequence[TimelineEntry], journal: Journal
) -> str:
    places = {recording.head.stream: n for n, recording in enumerate(read)}
    players = {RUNS.stream(run.run_id): player_words(run) for run in view.runs}

    def anchor(stream: str, word: str, number: int) -> str:
        index = places.get(stream, places.get(RUNS.stream(stream), 0))
        return f"run{index}-{word}-{number}" if index else f"{word}-{number}"

    deck = [slide for r in read for slide in slides(r.head.stream, r.entries)]
    found = pictures(journal, (slide.after for slide in deck if slide.after))
    numbers = {name: number for number, name in enumerate(found)}
    several = len(read) > 1

    def title(stream: str, step: int) -> str:
        return inert(f"Step {step}, {players.get(stream)}" if several else f"Step {step}")

    return render(
        "replay",
        view=view,
        title=title_words(view),
        players=players,
        several=several,
        moments=moments[-MAX_MOMENTS:],
        left_off=max(len(moments) - MAX_MOMENTS, 0),
        chart=cost_chart(view.timeline, view.max_usd),
        summary=[(str(label), str(value)) for label, value in summary(view.economics)],
        frames=[
            {"gap": p}
            if isinstance(p, str)
            else {"url": f"data:{p.media_type};base64,{b64encode(p.data).decode()}"}
            for p in found.values()
        ],
        slides=[
            {
                "id": anchor(slide.stream, "step", slide.step),
                "event": anchor(slide.stream, "event", slide.seq),
                "title": title(slide.stream, slide.step),
                "words": inert(slide.words),
                "why": inert(slide.why or ""),
                "before": numbers.get(slide.before or ""),
                "after": numbers.get(slide.after or ""),
                "spot": None
                if slide.x is None or slide.y is None
                else (slide.x / WIDTH, slide.y / HEIGHT),
            }
            for slide in deck
        ],
        anchor=anchor,
        action_words=action_words,
        cost_of=cost_of,
        elapsed=lambda moment: elapsed(moment.at, view.started_at),
        place=lambda moment: place(moment.stream, moment.seq, several),
    )
