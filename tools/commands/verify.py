from pathlib import Path

import click

from runtally.drivers.integrity import load_anchor, verify
from runtally.journal import Journal
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, fields


@click.command("verify")
@click.option("--against", type=options.FILE, help="An anchor that `runtally anchor` wrote.")
@options.scheduler_option
@options.journal_or_url_option
@options.json_option
def command(against: Path | None, scheduler: str | None, journal: Journal, as_json: bool) -> Exit:
    """Check every hash, every id and all evidence.

    The hashes show an edited, added or moved line. Only an anchor shows a removed tail, a removed
    file or a stream that was written afresh.
    """
    anchor = load_anchor(against) if against else None
    verdict = verify(journal, anchor, scheduler)
    if as_json:
        emit_json({"ok": verdict.ok, **fields(verdict)})
    else:
        from runtally.tools.views.integrity import show_verdict

        show_verdict(verdict, anchor)
    return Exit.DONE if verdict.ok else Exit.DAMAGED
