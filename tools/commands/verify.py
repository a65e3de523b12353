from pathlib import Path

import click

from runtally.drivers.integrity import load_anchor, verify
from runtally.drivers.proof import load_trust
from runtally.journal import Journal
from runtally.tools import options
from runtally.tools.output import Result, exit_if


@click.command("verify")
@click.option("--against", type=options.FILE, help="An anchor that `runtally anchor` wrote.")
@click.option("--signers", type=options.FILE, help="Require signatures by these allowed signers.")
@click.option("--timestamp-ca", type=options.FILE, help="Require timestamps from this authority.")
@options.scheduler
@options.journal_or_url_and_json
def command(
    against: Path | None,
    signers: Path | None,
    timestamp_ca: Path | None,
    scheduler: str | None,
    journal: Journal,
) -> Result:
    """Check every hash, every id, all evidence and every close.

    The hashes show an edited, added or moved line. A close or an anchor also shows a removed
    tail, a removed file or a stream that was written afresh. Only a signature shows who made those.
    """
    anchor = load_anchor(against) if against else None
    verdict = verify(journal, anchor, scheduler, load_trust(signers, timestamp_ca))

    def view() -> None:
        from runtally.tools.views.integrity import show_verdict

        show_verdict(verdict, anchor.anchor if anchor else None)

    return Result(verdict, view, exit_if(damaged=not verdict.ok))
