"""The first page: a month's spend by day."""

from calendar import monthrange
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace
from starlette.requests import Request

from runtally.drivers.reading import archived_between, archived_calls, run_start, source_in
from runtally.journal import BadInput
from runtally.journal.events import Budget
from runtally.projections import costs
from runtally.projections.caps import GATEWAY
from runtally.projections.labels import BY_LABEL
from runtally.projections.listing import EXACTLY, Query
from runtally.projections.money import cents_text
from runtally.projections.spend import Spend, budget_use, spend_by, spend_of
from runtally.projections.summary import StreamSummary
from runtally.tools.pages import render, round_ticks
from runtally.tools.site._subject import Subject, address, calls_address
from runtally.tools.views.economics import summary

COLOURS = 7  # Those after the dearest seven share an eighth.
MAX_GROUPS = 200


class Piece(NamedTuple):
    """Of a day's bar. Its height is in percent."""

    colour: int
    floor: bool
    height: float


class Bar(NamedTuple):
    day: date
    spend: Spend | None
    pieces: list[Piece]


def spend(subject: Subject, request: Request) -> str:
    summaries = subject.summaries()
    tally = costs.merge_tallies(each.tally for each in summaries)
    months = sorted({row.day.replace(day=1) for row in tally.rows})
    first = _month(request.query_params.get("month"), months)
    last = first.replace(day=monthrange(first.year, first.month)[1])
    by = request.query_params.get("by", "model")
    key, partial, archived = _grouping(by), tally.partial, archived_calls(subject.journal)
    rows = [(row, sums) for row, sums in tally.rows.items() if first <= row.day <= last]
    if costs.any_archived(archived, first, last):  # Any of the month's sums may then lack calls.
        partial = partial | {row.stream for row, _ in rows}
    groups, days = spend_by(rows, key, partial), spend_by(rows, lambda row: row.day, partial)
    colours = {name: min(place, COLOURS) for place, name in enumerate(groups)}
    parts = spend_by(rows, lambda row: (row.day, colours[key(row)]), partial)
    highest = max((each.cost.usd or Decimal(0) for each in days.values()), default=Decimal(0))
    ticks = round_ticks(highest if highest > 0 else Decimal(1))

    def height(usd: Decimal) -> float:
        return round(float(usd / ticks[-1] * 100), 2)

    def bar(day: date) -> Bar:
        some = [(n, parts[day, n]) for n in range(COLOURS + 1) if (day, n) in parts]
        amounts = (
            (n, f, usd) for n, s in some for f, usd in ((False, s.exact_usd), (True, s.floor_usd))
        )
        return Bar(
            day, days.get(day), [Piece(n, f, height(usd)) for n, f, usd in amounts if usd > 0]
        )

    month = Query(first_day=first, last_day=last, sort="cost")
    totals = costs.economics(tally, by=(), first_day=first, last_day=last, archived=archived)
    streams, budgets = _gateway(subject, summaries, last)
    labels = sorted({name for row, _ in rows for name, _ in row.labels})
    gone = archived_between(subject.journal, date.min, date.max)
    return render(
        "spend",
        subject.site("Spend", notes=[("warning", words) for words in gone]),
        month=first,
        earlier=max((each for each in months if each < first), default=None),
        later=min((each for each in months if each > first), default=None),
        by=by,
        ways=["model", "provider", *(BY_LABEL + name for name in labels)],
        total=spend_of(rows, whole=not partial)._replace(cost=totals.cost),
        hosted=totals.hosted,
        billing=totals.billing,
        cents=cents_text,
        summary=[(str(label), str(value)) for label, value in summary(totals)],
        ticks=[(tick, height(tick)) for tick in ticks],
        bars=[bar(first + timedelta(n)) for n in range(last.day)],
        groups=[
            (n, colours[n], s, _calls_of(month, by, n))
            for n, s in list(groups.items())[:MAX_GROUPS]
        ],
        left_off=max(len(groups) - MAX_GROUPS, 0),
        budgets=list(budget_use(budgets, rows, streams, partial))[:MAX_GROUPS],
        here=lambda month=first, by=by: address("/", [("month", f"{month:%Y-%m}"), ("by", by)]),
        calls_on=lambda day: calls_address(replace(month, first_day=day, last_day=day)),
    )


def _month(text: str | None, months: Sequence[date]) -> date:
    """By default the latest with a call."""
    if not text:
        return months[-1] if months else datetime.now(UTC).date().replace(day=1)
    try:
        return date.fromisoformat(f"{text}-01")
    except ValueError:
        raise BadInput(f"{text!r} is not a month. Write it as 2026-06.") from None


def _grouping(by: str) -> Callable[[costs.TallyRow], str]:
    try:
        return costs.grouping(by)
    except ValueError as error:
        raise BadInput(str(error)) from None


def _calls_of(month: Query, by: str, name: str) -> str | None:
    if by.startswith(BY_LABEL):
        value = "" if name == costs.NOT_RECORDED else name
        return calls_address(replace(month, labels=(f"{by.removeprefix(BY_LABEL)}={value}",)))
    if by == "model":
        return calls_address(replace(month, model=EXACTLY + name))
    return calls_address(replace(month, **{by: name})) if by in ("provider", "run") else None


def _gateway(
    subject: Subject, summaries: Sequence[StreamSummary], last: date
) -> tuple[set[str], Sequence[Budget]]:
    """Its streams, and the budgets that it was last started with by that day."""
    starts = {
        s.tally.stream: s.run.started_at
        for s in summaries
        if s.run.subject == GATEWAY and s.run.started_at
    }
    before = [stream for stream, at in starts.items() if at.date() <= last]
    latest = (
        run_start(source_in(subject.journal, max(before, key=starts.__getitem__)))
        if before
        else None
    )
    return set(starts), latest.budgets if latest else ()
