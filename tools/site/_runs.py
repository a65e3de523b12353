"""Runs, jobs and admissions, and the post-mortem of each."""

from collections.abc import Sequence
from datetime import UTC, datetime

from starlette.requests import Request
from starlette.responses import Response

from runtally.drivers import reading
from runtally.drivers.reading import Source, as_of_now
from runtally.drivers.replay import recordings
from runtally.journal import ADMISSIONS, JOBS, RUNS, BadInput
from runtally.projections.admissions import status
from runtally.projections.costs import cost_of_rows
from runtally.projections.listing import Query
from runtally.projections.money import cents_text
from runtally.projections.replay import post_mortem
from runtally.tools.pages import render, replay_page
from runtally.tools.site._subject import Subject, address, calls_address, page_in

PAGE = 100


def runs(subject: Subject, request: Request) -> str:
    """The latest first."""
    found = [each for each in subject.summaries() if RUNS.holds(each.tally.stream)]
    found.sort(key=lambda each: -each.run.started_at.timestamp() if each.run.started_at else 0)
    page = page_in(request.query_params.get("page"))
    rows = [
        (
            as_of_now(each.run),
            sum(sums.dispatches for sums in each.tally.rows.values()),
            cost_of_rows(list(each.tally.rows.items()), whole=not each.tally.partial),
        )
        for each in found[(page - 1) * PAGE : page * PAGE]
    ]
    return render(
        "runs",
        subject.site("Runs"),
        rows=rows,
        count=len(found),
        page=page,
        pages=-(-len(found) // PAGE),
        at_page=lambda number: address("/runs", [("page", number)]),
        calls_of=lambda run: calls_address(Query(run=run)),
        address=address,
    )


def admissions(subject: Subject, _request: Request) -> str:
    now, found = datetime.now(UTC), reading.read_admissions(subject.journal)
    shown = (each for each in found if not each.is_upload or each.payment == "unknown")
    rows = [(each.name, status(each, now)) for each in shown][::-1]
    site = subject.site("Admissions")
    return render("admissions", site, rows=rows, cents=cents_text, address=address)


def post_mortem_page(subject: Subject, request: Request) -> str:
    source = _story(subject, request.path_params["id"])
    streams = _streams(subject, source)
    state = _state(subject, streams)

    def make() -> str:
        read, now = recordings(source, subject.rates)
        view = post_mortem(read, now, past=False)
        live = address(f"/runs/{source.id}/news", [("since", state)])
        section = "Admissions" if ADMISSIONS.holds(source.stream) else "Runs"
        site = subject.site(section, live if any(r.may_go_on for r in view.runs) else None)
        return "".join(replay_page(view, read, view.timeline, subject.journal, site))

    return subject.kept((source.stream, state), streams, make)


def news(subject: Subject, request: Request) -> Response:
    streams = _streams(subject, _story(subject, request.path_params["id"]))
    same = _state(subject, streams) == request.query_params.get("since")
    return Response(status_code=204 if same else 200, headers={"Cache-Control": "no-store"})


def _story(subject: Subject, name: str) -> Source:
    """By its whole id. A command would also take a path, which an address must never be."""
    found = [s for s in reading.sources(subject.journal, RUNS, JOBS, ADMISSIONS) if s.id == name]
    if not found:
        raise BadInput(f"There is no run {name!r} in this journal.", code="unknown_run")
    return found[0]


def _streams(subject: Subject, source: Source) -> list[Source]:
    hosted = ADMISSIONS.holds(source.stream)
    played = reading.read_admission(subject.journal, source.stream).hosts_streams if hosted else ()
    return list(dict.fromkeys([source, *reading.runs_of(source), *reading.present(source, played)]))


def _state(subject: Subject, streams: Sequence[Source]) -> str:
    """It changes when a stream grows, and when a runner dies with no word."""
    each = reading.summarize(streams, subject.rates, cache_in=subject.journal)
    going = sum(as_of_now(summary.run).state == "running" for summary in each)
    return f"{sum(source.size() for source in streams)}-{going}"
