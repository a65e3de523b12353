import click

from runtally.drivers.integrity import salvage_all
from runtally.journal import Journal
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json


@click.command("salvage")
@click.argument("streams", metavar="[STREAM]...", nargs=-1)
@options.journal_option
@options.json_option
def command(streams: tuple[str, ...], journal: Journal, as_json: bool) -> Exit:
    """Copy what can be trusted out of damaged streams.

    The copy takes the stream's place and records each event that was lost, so totals stay marked
    incomplete. The damaged file is not changed. If you have a good backup, restore that instead.

    STREAM is a name such as notes/my-game, a run's id, `latest`, or a stream file's path. With no
    STREAM, every damaged stream is salvaged.
    """
    salvaged, refused = salvage_all(journal, streams)
    if as_json:
        emit_json({"ok": not refused, "salvaged": salvaged, "refused": refused})
    else:
        from runtally.tools.views.integrity import show_salvaged

        show_salvaged(salvaged, refused)
    return Exit.DAMAGED if refused else Exit.DONE
