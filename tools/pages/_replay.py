"""The post-mortem as a page."""

from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from heapq import nlargest
from math import ceil

from runtally.drivers.replay import pictures
from runtally.journal import RUNS, Journal
from runtally.journal.events import Setup
from runtally.projections.costs import Economics, Group
from runtally.projections.play import Finding, action_words, findings_in
from runtally.projections.replay import (
    PostMortem,
    Recording,
    TimelineEntry,
    is_shared,
    screen_of,
    side_by_side,
    slides,
)
from runtally.projections.runs import RunStatus
from runtally.tools.output import inert
from runtally.tools.pages._page import Site, pieces, round_ticks
from runtally.tools.views.economics import summary, token_cells
from runtally.tools.views.finding import LOST_LINES
from runtally.tools.views.post_mortem import elapsed, entry_cost, place, player_words, title_words

MAX_MOMENTS = 20_000
MAX_CALLS_IN_SITE = 1000  # of a run with no screens, since the site has a list of its calls
MOST_MEASURED_MARKS = 80
MAX_POINTS = 5000
DEAREST = 10
_ZERO = Decimal(0)


def replay_page(
    view: PostMortem,
    read: Sequence[Recording],
    moments: Iterable[TimelineEntry],
    journal: Journal,
    site: Site | None = None,
    *,
    narrowed: str = "",
) -> Iterator[str]:
    """`narrowed` says which of the timeline `moments` are, if they are not all of it."""
    places = {recording.head.stream: n for n, recording in enumerate(read)}
    players, several = _players(view.runs), len(read) > 1

    def anchor(stream: str, word: str, number: int) -> str:
        index = places.get(stream, places.get(RUNS.stream(stream), 0))
        return f"run{index}-{word}-{number}" if index else f"{word}-{number}"

    looks = side_by_side(read) if is_shared(read) else []
    deck = [look.slide for look in looks] or [slide for r in read for slide in slides(r)]
    # Only in a shared world: when each slide was seen, and what tells it from its step's others.
    times = [{"at": elapsed(look.at, view.started_at), "again": look.again} for look in looks] or [
        {}
    ] * len(deck)
    found = pictures(journal, (slide.after for slide in deck if slide.after))
    numbers = {name: number for number, name in enumerate(found)}
    screens = {r.head.stream: screen_of(r.entries) or Setup() for r in read}

    def title(stream: str, step: int) -> str:
        return inert(f"Step {step}, {players.get(stream)}" if several else f"Step {step}")

    most = MAX_CALLS_IN_SITE if site and not deck else MAX_MOMENTS
    left_off = max(sum(1 for _ in moments) - most, 0)
    priced = () if deck else (moment for moment in view.timeline if moment.usd)
    dearest = nlargest(DEAREST, priced, key=lambda moment: moment.usd or _ZERO)
    linked = {(moment.stream, moment.seq) for moment in dearest}
    return pieces(
        "replay",
        site,
        view=view,
        title=title_words(view),
        players=players,
        places=places,
        several=several,
        shared=several and bool(looks),
        sightings=_sightings(view.findings, read) if len(view.runs) > 1 else {},
        moments=(m for n, m in enumerate(moments) if n >= left_off or (m.stream, m.seq) in linked),
        left_off=left_off,
        narrowed=narrowed,
        models=_models(view.economics),
        dearest=dearest,
        chart=_cost_chart(view.timeline, view.max_usd),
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
                "run": str(places[slide.stream]),
                "title": title(slide.stream, slide.step),
                "words": inert(slide.words),
                "why": inert(slide.why or ""),
                "before": numbers.get(slide.before or ""),
                "after": numbers.get(slide.after or ""),
                "lost": slide.lost,
                "size": screens[slide.stream].viewport,
                "spot": slide.spot,
                "inBefore": slide.in_before,
                **time,
            }
            for slide, time in zip(deck, times, strict=True)
        ],
        anchor=anchor,
        RUNS=RUNS,
        LOST_LINES=LOST_LINES,
        action_words=action_words,
        entry_cost=entry_cost,
        token_cells=token_cells,
        elapsed=lambda moment: elapsed(moment.at, view.started_at),
        place=lambda moment: place(moment.stream, moment.seq, several),
    )


def _models(money: Economics) -> list[Group]:
    """Those that were called, the dearest first."""
    called = (g for g in money.groups if g.dispatches["total"] > g.dispatches["code_side"])
    return sorted(called, key=lambda group: group.cost.usd or 0, reverse=True)


def _players(runs: Sequence[RunStatus]) -> dict[str, str]:
    """A name for each stream's player, in as few words as tell it from the others."""
    ways = (
        [run.persona for run in runs if len(runs) > 1],
        [player_words(run) for run in runs],
        [f"{player_words(run)}, {run.run_id.rpartition('-')[2]}" for run in runs],
    )
    names = next((w for w in ways if all(w) and len(set(w)) == len(runs)), ways[-1])
    return {RUNS.stream(run.run_id): name or "" for run, name in zip(runs, names, strict=True)}


def _sightings(findings: Sequence[Finding], read: Sequence[Recording]) -> dict[str, list[Finding]]:
    """By each finding's id, that finding as each of its runs saw it."""
    own = [each for r in read for each in findings_in({r.head.stream: r.entries})]

    def seen(finding: Finding, run: str) -> Finding | None:
        same = (each for each in own if each.runs == (run,) and each.aliases & finding.aliases)
        return max(same, key=lambda each: each.id == finding.id, default=None)

    return {f.id: [each for run in sorted(f.runs) if (each := seen(f, run))] for f in findings}


@dataclass(frozen=True)
class ChartPoint:
    moment: TimelineEntry
    kind: str
    x: float
    y: float


@dataclass(frozen=True)
class CostChart:
    """`known` is the floor. `booked` adds what calls of unknown cost were projected at.

    The lines have a point for `every` so many calls. `unmarked` calls got no mark for lack of room.
    """

    known: str
    booked: str | None
    marks: list[ChartPoint]
    ticks: list[tuple[Decimal, float]]
    cap: float | None
    every: int
    unmarked: int


def _cost_chart(timeline: Iterable[TimelineEntry], max_usd: Decimal | None) -> CostChart | None:
    """Cumulative cost, call by call, as points in a box of 100 by 100 with y growing upwards."""
    calls, _, _, booked = max(_running_totals(timeline), default=(0, None, _ZERO, _ZERO))
    if not calls or not (highest := max(booked, max_usd or _ZERO)):
        return None
    ticks = round_ticks(highest)

    def y(usd: Decimal) -> float:
        return round(float(usd / ticks[-1] * 100), 2)

    def x(number: float) -> float:
        return round(number / (calls + 0.5) * 100, 2)

    def line(sums: dict[int, Decimal]) -> str:
        return "M0 0" + "".join(f"H{x(n)}V{y(usd)}" for n, usd in sums.items()) + "H100"

    every, known_at, booked_at = ceil(calls / MAX_POINTS), {0: _ZERO}, {0: _ZERO}
    marks, notable = deque[ChartPoint](maxlen=MAX_POINTS), 0
    for n, call, known, booked in _running_totals(timeline):
        if n % every == 0 or n == calls:
            known_at[n], booked_at[n] = known, booked
        kind = "unpriced" if call.usd is None and call.kind == "measured" else call.kind or ""
        if kind != "measured" or calls <= MOST_MEASURED_MARKS:
            notable += 1
            marks.append(ChartPoint(call, kind, x(n), y(known)))
    return CostChart(
        line(known_at),
        line(booked_at) if booked_at != known_at else None,
        list(marks),
        [(tick, y(tick)) for tick in ticks],
        None if max_usd is None else y(max_usd),
        every,
        notable - len(marks),
    )


def _running_totals(
    timeline: Iterable[TimelineEntry],
) -> Iterator[tuple[int, TimelineEntry, Decimal, Decimal]]:
    """Each call that may be billed, numbered from 1, with what is known and booked after it."""
    known = booked = _ZERO
    calls = (m for m in timeline if m.kind in ("measured", "streamed", "unmeasured"))
    for number, call in enumerate(calls, 1):
        usd = call.usd or _ZERO
        known += usd
        booked += usd if call.basis == "complete" else max(usd, call.projected_usd or 0)
        yield number, call, known, booked
