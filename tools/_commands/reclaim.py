import click

from runtally.drivers.play._reclaim import reclaim
from runtally.journal import Journal
from runtally.tools import _options as options
from runtally.tools._output import Exit, emit_json, inert


@click.command("reclaim")
@options.journal_option
@options.json_option
def command(journal: Journal, as_json: bool) -> Exit:
    """Remove the browsers and folders that killed runs left.

    Only what a run on this machine holds a receipt for is touched, and never a live run's.
    """
    reclaimed = reclaim(journal)
    if as_json:
        emit_json({"ok": True, "reclaimed": reclaimed})
        return Exit.DONE
    for item in reclaimed:
        print(inert(f"{item.run_id}: released the {item.kind} {item.path or item.pid}"))
    if not reclaimed:
        print("Nothing to reclaim.")
    return Exit.DONE
