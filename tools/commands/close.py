from pathlib import Path

import click
from msgspec.structs import asdict

from runtally.drivers.audit import close_period, closes, reproduce
from runtally.drivers.prices import list_rate, read_rate_file
from runtally.drivers.proof import Attester, attest_later, attestations_of
from runtally.journal import CLOSES, DamagedJournal, Journal, is_stream_name
from runtally.tools import options
from runtally.tools.commands._packing import (
    check_before_closing,
    finish_archive,
    pack_close,
    pack_new_close,
)
from runtally.tools.commands._statements import StatementFiles, statement_options
from runtally.tools.output import Result, exit_if
from runtally.tools.views.imported import say_waiting
from runtally.tools.views.reconciliation import close_view, closes_view
from runtally.tools.views.terminal import facts


def _name(name: str) -> str:
    if name and not is_stream_name(CLOSES.stream(name)):
        raise ValueError("use letters, digits, dots and dashes, as in 2026-06-restated.")
    return name


@click.command("close")
@statement_options
@options.rate_file
@click.option("--name", type=_name, metavar="NAME", help="Name it. Default: its month or dates.")
@click.option("--author", metavar="NAME", help="Who closes it.")
@options.sign_and_timestamp
@click.option("--show", metavar="NAME", help="Reproduce a close, and show what was added since.")
@click.option(
    "--pack",
    type=options.FILE,
    metavar="FILE.zip",
    help="Also write the close as one file, for an auditor.",
)
@click.option(
    "--archive",
    is_flag=True,
    help="With --show and --pack, then remove the period's runs.",
)
@click.option("--list", "listing", is_flag=True, help="List the closes.")
@options.journal_and_json
def command(
    statements: StatementFiles,
    rates: Path | None,
    name: str | None,
    author: str | None,
    sign: Path | None,
    timestamp: str | None,
    show: str | None,
    pack: Path | None,
    archive: bool,
    listing: bool,
    journal: Journal,
) -> Result:
    """Close a period, or reproduce a closed one.

    This reconciles as `runtally reconcile` does, and stores the result in the journal with all
    that is needed to work it out again. A period with open gaps is closed with them on record,
    and exits 1. With --show, --sign and --timestamp are for that close, or with --archive for the
    record of the archive.
    """
    if archive and not (show and pack):
        raise click.UsageError("--archive needs --show NAME and --pack FILE.zip.")
    to_close = (statements.paths and not pack) or statements.reading.fx or rates or name or author
    if ((show or listing) and to_close) or (listing and (show or pack or sign or timestamp)):
        raise click.UsageError("Give --show or --list alone, with no statement or other flag.")
    if listing:
        known = {each.name: each.closed for each in closes(journal)}
        return Result({"closes": known}, lambda: closes_view(known))
    attester, packed, stays = Attester(sign, timestamp), None, []
    if show and pack and archive and (again := finish_archive(journal, show, pack, attester)):
        return Result({"name": show, "pack": again}, lambda: facts(again.facts()))
    if show:
        close = reproduce(journal, show, list_rate)
        if close.problems and (pack or sign or timestamp):
            raise DamagedJournal(f"{close.problems[0]} Nothing was written; run `runtally verify`.")
        if (sign or timestamp) and not archive:
            stays = attest_later(journal, CLOSES.stream(show), attester)
        if pack:
            packed = pack_close(
                journal, close, pack, statements.paths, attester if archive else None
            )
    else:
        own = read_rate_file(rates) if rates else ()
        options.warn_of_rates(own)
        if pack:
            check_before_closing(journal, pack, statements.paths)
        bill = statements.read_bill()
        close = close_period(
            journal,
            bill,
            list_rate,
            own,
            name=name,
            author=author,
            on_wait=say_waiting,
            attester=attester,
            statements=statements.paths,
        )
        packed = pack_new_close(journal, close, pack) if pack else None
    damaged = close.problems or (close.result.damaged and not close.now)
    status = exit_if(
        damaged=damaged or (packed and packed.problems), no=close.now or close.result.open
    )
    warnings = [f"warning: {warning}" for warning in close.result.warnings]
    warnings += (f"warning: {file} was kept. To replace it, move it away first." for file in stays)
    stream = CLOSES.stream(close.name)
    proofs = [stream + suffix for suffix in attestations_of(journal, stream)]
    document = asdict(close) | ({"pack": packed} if packed else {})
    more = packed.facts() if packed else []
    return Result(document, lambda: close_view(close, proofs, more), status, warnings)
