import click

from runtally.drivers.play import reclaim
from runtally.journal import Journal
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, inert


@click.command("reclaim")
@options.journal_option
@options.json_option
def command(journal: Journal, as_json: bool) -> Exit:
    """Remove the browsers and folders that killed runs left.

    Only what a run on this machine holds a receipt for is touched, and never a live run's.
    """
    reclaimed = reclaim(journal)
    ok = all(item.released for item in reclaimed)
    if as_json:
        emit_json({"ok": ok, "reclaimed": reclaimed})
    elif not reclaimed:
        print("Nothing to reclaim.")
    else:
        for item in reclaimed:
            did = "released" if item.released else "could not release"
            print(inert(f"{item.run_id}: {did} the {item.kind} {item.path or item.pid}"))
    return Exit.DONE if ok else Exit.NO
