import click

from runtally.drivers._sources import sources
from runtally.journal import Journal, Problem
from runtally.projections._wording import counted
from runtally.tools import _options as options
from runtally.tools._output import Exit, emit_json, inert


@click.command("verify")
@options.journal_option
@options.json_option
def command(journal: Journal, as_json: bool) -> Exit:
    """Check every hash of every stream."""
    streams = sources(journal)
    problems = [entry for s in streams for entry in s.scan() if isinstance(entry, Problem)]
    ok = not any(problem.is_damage for problem in problems)
    if as_json:
        emit_json({"ok": ok, "streams": len(streams), "problems": problems})
    else:
        for problem in problems:
            print(inert(str(problem)))
        print(f"{counted(len(streams), 'stream')} checked: {'intact' if ok else 'damaged'}.")
    return Exit.DONE if ok else Exit.DAMAGED
