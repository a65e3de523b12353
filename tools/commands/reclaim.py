import click

from runtally.drivers.play import reclaim
from runtally.journal import Journal
from runtally.tools import options
from runtally.tools.output import Result, exit_if, inert


@click.command("reclaim")
@options.journal_and_json
def command(journal: Journal) -> Result:
    """Remove the browsers and folders that killed runs left.

    It touches only what the journal says a run on this machine started, and never a live run's.
    """
    reclaimed, lines = reclaim(journal), []
    for item in reclaimed:
        did = "released" if item.released else "could not release"
        lines.append(inert(f"{item.run_id}: {did} the {item.kind} {item.path or item.pid}"))
    said = "\n".join(lines) or "Nothing to reclaim."
    status = exit_if(no=not all(item.released for item in reclaimed))
    return Result({"reclaimed": reclaimed}, lambda: print(said), status)
