from pathlib import Path

import click

from runtally.drivers.integrity import check_replaceable, save_anchor, take_anchor
from runtally.journal import Journal
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, warn
from runtally.tools.paths import check_output, is_inside


@click.command("anchor")
@click.option("--out", type=options.FILE, required=True, help="Where to write the anchor.")
@options.journal_option
@options.json_option
def command(out: Path, journal: Journal, as_json: bool) -> Exit:
    """Write down each stream's length and last hash.

    Keep the file where the journal's writers cannot change it. `runtally verify --against FILE`
    then shows whether any event that it covers is gone or changed.
    """
    check_output(out, journal)
    anchor = take_anchor(journal)
    check_replaceable(journal, out)
    save_anchor(anchor, out)
    if is_inside(out, journal):
        warn("warning: this anchor is inside the journal, so it can be changed along with it.")
    events = sum(mark.events for mark in anchor.streams.values())
    if as_json:
        emit_json({"ok": True, "out": str(out), "streams": len(anchor.streams), "events": events})
    else:
        from runtally.tools.views.integrity import show_anchored

        show_anchored(len(anchor.streams), events, out)
    return Exit.DONE
