import click

from runtally.drivers.reading import find
from runtally.journal import ADMISSIONS, JOBS, BadInput, Journal
from runtally.projections.costs import Rates
from runtally.projections.replay import diff
from runtally.tools import options
from runtally.tools.output import Result, exit_if, warn_of_damage
from runtally.tools.views.diff import diff_view


@click.command("diff")
@click.argument("a")
@click.argument("b")
@options.rates
@options.journal_and_json
def command(a: str, b: str, rates: Rates, journal: Journal) -> Result:
    """Show where two runs first differ, and what changed.

    A and B are runs: an id, a unique start or end of one, `latest`, or a stream file's path.
    Findings and cost are given as the change from A to B.
    """
    sources = find(journal, a), find(journal, b)
    for source in sources:
        if JOBS.holds(source.stream) or ADMISSIONS.holds(source.stream):
            raise BadInput(
                f"{source.stream} is not one run. Name a run that `runtally runs` lists."
            )
    before, after = ((source.stream, list(source.scan())) for source in sources)
    view, damaged = diff(before, after, rates), warn_of_damage([*before[1], *after[1]])
    return Result(view, lambda: diff_view(view), exit_if(damaged=damaged))
