import click

from runtally.drivers.reading import find
from runtally.journal import BadInput, Journal, Problem
from runtally.journal.events import RequirementsChecked
from runtally.projections.play import recorded_requirements
from runtally.tools import options
from runtally.tools.output import Result, exit_if, warn_of_damage
from runtally.tools.views.runs import requirements_view


@click.command("requirements")
@click.argument("run", default="latest")
@options.journal_and_json
def command(run: str, journal: Journal) -> Result:
    """Show what a past run needed and had, from the journal."""
    source = find(journal, run)
    entries = [entry for entry in source.scan() if isinstance(entry, RequirementsChecked | Problem)]
    damaged, view = warn_of_damage(entries), recorded_requirements(entries)
    if view is None:
        raise BadInput(f"{source.id} holds no requirements: only playtests record them.")
    verdict = f"{source.id} {'had all it needed' if view.ok else 'was refused'}."
    return Result(view, lambda: requirements_view(view, verdict), exit_if(damaged=damaged))
