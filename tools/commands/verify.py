from pathlib import Path

import click

from runtally.drivers.integrity import load_anchor, verify
from runtally.journal import Journal
from runtally.tools import options
from runtally.tools.output import Result, exit_if


@click.command("verify")
@click.option("--against", type=options.FILE, help="An anchor that `runtally anchor` wrote.")
@options.scheduler
@options.journal_or_url_and_json
def command(against: Path | None, scheduler: str | None, journal: Journal) -> Result:
    """Check every hash, every id and all evidence.

    The hashes show an edited, added or moved line. Only an anchor shows a removed tail, a removed
    file or a stream that was written afresh.
    """
    anchor = load_anchor(against) if against else None
    verdict = verify(journal, anchor, scheduler)

    def view() -> None:
        from runtally.tools.views.integrity import show_verdict

        show_verdict(verdict, anchor)

    return Result(verdict, view, exit_if(damaged=not verdict.ok))
