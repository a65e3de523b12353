from pathlib import Path

import click

from runtally.drivers.integrity import check_replaceable, save_anchor, take_anchor
from runtally.drivers.proof import Attester
from runtally.journal import Journal
from runtally.projections.wording import counted
from runtally.tools import options
from runtally.tools.output import Result, inert, warn
from runtally.tools.paths import check_output, is_inside, next_command


@click.command("anchor")
@click.option("--out", type=options.FILE, required=True, help="Where to write the anchor.")
@options.sign_and_timestamp
@options.journal_and_json
def command(out: Path, sign: Path | None, timestamp: str | None, journal: Journal) -> Result:
    """Write down each stream's length and last hash.

    Keep the file where the journal's writers cannot change it. `runtally verify --against FILE`
    then shows whether any event that it covers is gone or changed. A signature goes to FILE.sig,
    and a timestamp to FILE.tsr.
    """
    check_output(out, journal)
    anchor = take_anchor(journal)
    check_replaceable(journal, out)
    save_anchor(anchor, out, Attester(sign, timestamp))
    if is_inside(out, journal):
        warn("warning: this anchor is inside the journal, so it can be changed along with it.")
    streams, events = len(anchor.streams), sum(mark.events for mark in anchor.streams.values())
    said = (
        f"Anchored {counted(events, 'event')} in {counted(streams, 'stream')}.\n"
        "Keep the file where the journal's writers cannot change it. To check:\n"
        f"  {inert(next_command('verify', '--against', str(out)))}"
        f"{' --signers FILE' if sign else ''}{' --timestamp-ca FILE' if timestamp else ''}"
    )
    return Result({"out": str(out), "streams": streams, "events": events}, lambda: print(said))
