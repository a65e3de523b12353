import click

from runtally.drivers.reading import find
from runtally.journal import BadInput, Journal
from runtally.projections.play import recorded_requirements
from runtally.tools.options import general as options
from runtally.tools.output import Exit, damage_status
from runtally.tools.views.requirements import show_requirements


@click.command("requirements")
@click.argument("run", default="latest")
@options.journal_option
@options.json_option
def command(run: str, journal: Journal, as_json: bool) -> Exit:
    """Show what a past run needed and had, from the journal."""
    source = find(journal, run)
    status = damage_status(source.scan())
    view = recorded_requirements(source.scan())
    if view is None:
        raise BadInput(f"{source.id} holds no requirements: only playtests record them.")
    verdict = f"{source.id} {'had all it needed' if view.ok else 'was refused'}."
    show_requirements(view, verdict, as_json=as_json)
    return status
