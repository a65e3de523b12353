import click

from runtally.drivers._recordings import recordings
from runtally.drivers._sources import find
from runtally.journal import Journal
from runtally.projections._post_mortem import post_mortem
from runtally.projections._prices import Rates
from runtally.tools import _options as options
from runtally.tools._output import Exit, emit_json, fields
from runtally.tools._render._post_mortem import post_mortem_view
from runtally.tools._render._terminal import show


@click.command("replay")
@click.argument("run", default="latest")
@click.option("--all", "whole", is_flag=True, help="Show every event, bookkeeping too.")
@options.rates_option
@options.journal_option
@options.json_option
def command(run: str, whole: bool, rates: Rates, journal: Journal, as_json: bool) -> Exit:
    """Show what went wrong in a run, and what it cost."""
    read, now = recordings(find(journal, run, ("runs", "jobs")))
    view = post_mortem(read, rates, now)
    damaged = bool(view.economics.left_out["damaged"])
    if as_json:
        emit_json({"ok": not damaged, **fields(view)})
    else:
        moments = [moment for moment in view.timeline if whole or moment.tone != "quiet"]
        show(post_mortem_view(view, moments, whole=whole))
    return Exit.DAMAGED if damaged else Exit.DONE
