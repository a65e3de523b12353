import click

from runtally.drivers.integrity import salvage_all
from runtally.journal import Journal
from runtally.tools import options
from runtally.tools.output import Result, exit_if
from runtally.tools.views.integrity import show_salvaged


@click.command("salvage")
@click.argument("streams", metavar="[STREAM]...", nargs=-1)
@options.journal_and_json
def command(streams: tuple[str, ...], journal: Journal) -> Result:
    """Copy what can be trusted out of damaged streams.

    The copy takes the stream's place and records each event that was lost, so totals stay marked
    incomplete. The damaged file is not changed. If you have a good backup, restore that instead.

    STREAM is a name such as notes/my-game, a run's id, `latest`, or a stream file's path. With no
    STREAM, every damaged stream is salvaged.
    """
    salvaged, refused = salvage_all(journal, streams)
    document = {"salvaged": salvaged, "refused": refused}
    return Result(document, lambda: show_salvaged(salvaged, refused), exit_if(damaged=refused))
