import click

from runtally.drivers.reading import sources
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.tools import options
from runtally.tools.commands._statements import StatementFiles, statement_options
from runtally.tools.output import Result, say_serving


@click.command("view")
@statement_options
@options.port(8770)
@options.rates
@options.only_journal
def command(statements: StatementFiles, port: int, rates: Rates, journal: Journal) -> Result:
    """Browse spend, runs and dispatches on a local site.

    It only reads the journal, answers only on this machine, and runs until stopped. STATEMENT is
    optional: with one, the site has a reconciliation, and the flags of `reconcile` apply to that.
    """
    from runtally.tools.site import Subject, serve  # The server is slow to load.

    sources(journal)  # It refuses a journal that is not there.
    subject = Subject(journal, rates, statements.read_bill() if statements.paths else None)
    serve(subject, port, say_serving)
    return Result({}, lambda: None)
