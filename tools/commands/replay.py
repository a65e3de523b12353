import json
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from runtally.drivers.replay import find_story, recordings
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.projections.replay import Cut, Recording, TimelineFilter, post_mortem, script_of
from runtally.tools.options import general as options
from runtally.tools.options.times import When
from runtally.tools.output import Exit, damage_status, emit_json, fields, inert, warn
from runtally.tools.paths import replacing
from runtally.tools.views.post_mortem import post_mortem_view
from runtally.tools.views.terminal import show
from runtally.tools.views.timeline import filter_hints


@click.command("replay")
@click.argument("run", default="latest")
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="TYPE",
    help="Only these, such as note, dispatch, action or refusal.",
)
@click.option(
    "--stage",
    "stages",
    multiple=True,
    metavar="STAGE",
    help="Only this stage's dispatches and actions.",
)
@click.option("--from", "first", type=When(), help="Start the timeline here. Times are UTC.")
@click.option("--to", "last", type=When(), help="End the timeline here.")
@click.option("--all", "whole", is_flag=True, help="Show every event, bookkeeping too.")
@click.option("--at", type=When(), help="Show everything as it stood then.")
@click.option("--follow", is_flag=True, help="Tail a live run until it ends.")
@click.option("--actions", is_flag=True, help="Print the actions as a script for `play --script`.")
@click.option("--html", type=options.FILE, help="Write one self-contained page.")
@options.rates_option
@options.journal_option
@options.json_option
def command(
    run: str,
    types: tuple[str, ...],
    stages: tuple[str, ...],
    first: Cut | None,
    last: Cut | None,
    whole: bool,
    at: Cut | None,
    follow: bool,
    actions: bool,
    html: Path | None,
    rates: Rates,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Show what went wrong in a run, and what it cost.

    RUN is the id of a run, a job or an admission, a unique start or end of one, `latest` (the
    default), or a stream file's path.
    """
    if (follow and at is not None) or (actions and html):
        raise click.UsageError("--follow does not go with --at, nor --actions with --html.")
    source = find_story(journal, run)
    wanted = TimelineFilter(types, stages, first, last, quiet=whole)
    if follow:
        from runtally.tools.commands._tailing import tail

        tail(source, rates, wanted, stderr=as_json or actions)
    read, now = recordings(source, at)
    if actions:
        return _print_script(read, wanted, as_json)
    view = post_mortem(read, rates, now, past=at is not None)
    # A page has its own filter for bookkeeping.
    moments = list(filter((replace(wanted, quiet=True) if html else wanted).keeps, view.timeline))
    for hint in filter_hints(wanted, view.timeline):
        warn(f"warning: {hint}")
    damaged = bool(view.economics.left_out["damaged"])
    if html:
        from runtally.tools.pages import replay_page

        with replacing(html, journal, [Path(run)]) as file:
            file.write(replay_page(view, read, moments, source.journal).encode())
    if as_json:
        emit_json({"ok": not damaged, **fields(view), "timeline": moments})
    elif html:
        print(inert(f"Wrote {html}."))
        damage_status(entry for recording in read for entry in recording.entries)
    else:
        narrowed = wanted != TimelineFilter()
        show(post_mortem_view(view, None if follow else moments, whole=narrowed))
    return Exit.DAMAGED if damaged else Exit.DONE


def _print_script(read: list[Recording], wanted: TimelineFilter, as_json: bool) -> Exit:
    actions = script_of(read, wanted)
    status = damage_status(entry for recording in read for entry in recording.entries)
    if as_json:
        emit_json({"ok": not status, "actions": actions})
    else:
        for action in actions:
            print(json.dumps(msgspec.to_builtins(action), separators=(",", ":")))
    return status
