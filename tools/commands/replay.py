import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import asdict, replace

from runtally.drivers.reading import Source, job_of
from runtally.drivers.replay import find_story, recordings
from runtally.drivers.replay import follow as follow_streams
from runtally.journal import ADMISSIONS, JOBS, BadInput, Journal
from runtally.projections.costs import Rates, no_catalogue
from runtally.projections.play import is_loss
from runtally.projections.replay import (
    Again,
    Cut,
    Recording,
    TimelineFilter,
    is_shared,
    post_mortem,
    script_of,
)
from runtally.tools import options
from runtally.tools.output import Result, Streamed, exit_if, warn, warn_of_damage
from runtally.tools.paths import replacing
from runtally.tools.views.post_mortem import filter_hints, show_post_mortem
from runtally.tools.views.progress import Progress

_place = partial(click.option, type=options.seq_or_time, metavar="SEQ|TIME")
_only = partial(click.option, multiple=True, metavar="NAME")


@click.command("replay")
@click.argument("run", required=False)
@_only("--type", "types", help="Only events of this type, such as note, dispatch or refusal.")
@_only("--stage", "stages", help="Only this stage's dispatches and actions.")
@_place("--from", "first", help="Start the timeline at this event number or UTC time.")
@_place("--to", "last", type=options.seq_or_end, help="End the timeline there. A day counts whole.")
@click.option("--all", "quiet", is_flag=True, help="Show every event, bookkeeping too.")
@_place("--at", help="Show everything as it stood at this event number or UTC time.")
@click.option("--follow", is_flag=True, help="Tail a live run until it ends.")
@click.option("--actions", is_flag=True, help="Print the actions as a script for `play --script`.")
@click.option("--html", type=options.FILE, help="Write one self-contained page.")
@options.rates
@options.journal_and_json
def command(
    run: str | None,
    at: Cut | None,
    follow: bool,
    actions: bool,
    html: Path | None,
    rates: Rates,
    journal: Journal,
    **filters: Any,
) -> Result:
    """Show what went wrong in a run, and what it cost.

    RUN is the id of a run, a job or an admission, a unique start or end of one, `latest`, or a
    stream file's path. By default it is the latest run, or the job that it was part of.
    """
    if follow and at is not None:
        raise click.UsageError("Give --follow or --at, not both.")
    if actions and html:
        raise click.UsageError("Give --actions or --html, not both.")
    source, wanted = find_story(journal, run or "latest"), TimelineFilter(**filters)
    # A script and an event's number are one run's.
    of_one = actions or any(isinstance(cut, int) for cut in (at, wanted.first, wanted.last))
    if run is None and not of_one:
        source = job_of(source)
    if follow:
        _tail(source, rates, wanted, stderr=options.wants_json() or actions)
    if actions:
        return _script(recordings(source, Rates(no_catalogue, ()), at)[0], wanted)
    read, now = recordings(source, rates, at)
    view = post_mortem(read, now, past=at is not None)
    # A page has its own filter for bookkeeping.
    keeps = (replace(wanted, quiet=True) if html else wanted).keeps
    moments = Again(lambda: filter(keeps, view.timeline))
    for hint in filter_hints(wanted, view.timeline):
        warn(f"warning: {hint}")
    document = asdict(view) | {"timeline": Streamed(moments)}
    status = exit_if(damaged=view.economics.left_out["damaged"])
    if html:
        from runtally.tools.pages import replay_page  # Jinja is slow to load.

        with replacing(html, journal, [source.path]) as file:
            page = replay_page(view, read, moments, source.journal, narrowed=wanted.words)
            file.writelines(map(str.encode, page))
        warn_of_damage(entry for recording in read for entry in recording.entries)
        return Result(document, lambda: f"Wrote {html}.", status)
    shown, narrowed = None if follow else moments, wanted != TimelineFilter()
    return Result(document, lambda: show_post_mortem(view, shown, whole=narrowed), status)


def _tail(source: Source, rates: Rates, wanted: TimelineFilter, *, stderr: bool) -> None:
    if ADMISSIONS.holds(source.stream):
        raise BadInput("A hosted run is followed with `runtally hosted status --wait`.")
    progress = Progress(rates, wanted, named=JOBS.holds(source.stream), stderr=stderr)
    for stream, entry in follow_streams(source):
        progress.step(stream, entry)
    progress.finish()


def _script(read: list[Recording], wanted: TimelineFilter) -> Result:
    actions = script_of(read, wanted)
    damaged = warn_of_damage(entry for recording in read for entry in recording.entries)
    if any(is_loss(entry) for recording in read for entry in recording.entries):
        warn("warning: the run has lost lines, so this script may lack steps.")
    if is_shared(read):
        warn("warning: other players shared this run's game, and this script leaves them out.")
    lines = (f"{json.dumps(msgspec.to_builtins(a), separators=(',', ':'))}\n" for a in actions)
    return Result(
        {"actions": actions}, lambda: sys.stdout.writelines(lines), exit_if(damaged=damaged)
    )
