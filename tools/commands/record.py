import os
import resource
import shutil
import signal
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import click

from runtally.drivers.gateway import Recorded, Settings, all_routes, record_program
from runtally.drivers.reading import chosen, summarize
from runtally.journal import BadInput, Journal, RuntallyError
from runtally.projections.costs import Rates, economics, merge_tallies
from runtally.projections.money import checked_usd
from runtally.tools.commands._through_gateway import gateway_flags
from runtally.tools.output import Result, warn
from runtally.tools.views.recorded import recorded_lines


def _usd(text: str) -> Decimal:
    try:
        return checked_usd(Decimal(text.removeprefix("$")), "it")
    except InvalidOperation:
        raise ValueError(f"{text!r} is not an amount such as 2.50.") from None


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--max-usd", type=_usd, metavar="USD", help="Refuse any call that could pass this.")
@gateway_flags
def command(
    program: tuple[str, ...],
    max_usd: Decimal | None,
    upstreams: tuple[tuple[str, str], ...],
    settings: Settings,
    rates: Rates,
    journal: Journal,
) -> Result:
    """Run any program, and record its model calls as one run.

    Its input, output, signals and exit status pass through. The cost goes to standard error.
    """
    if not shutil.which(program[0]):
        raise BadInput(f"{program[0]} is not a program that can be run.", code="no_program")
    routes = all_routes(upstreams, os.environ)
    done = record_program(
        journal, program, routes, settings, max_usd=max_usd, rates=rates, environ=os.environ
    )
    _tell_cost(journal, done, rates)
    if done.status < 0:
        _die_of(-done.status)
    raise click.exceptions.Exit(done.status if done.status >= 0 else 128 - done.status)


def _tell_cost(journal: Journal, done: Recorded, rates: Rates) -> None:
    try:
        summaries = summarize(chosen(journal, [done.run_id]), rates)
    except RuntallyError as error:  # The exit status is the program's, whatever happened to us.
        return warn(f"runtally: the cost is unknown. {error}")
    totals = economics(merge_tallies(summary.tally for summary in summaries))
    for line in recorded_lines(done, totals):
        warn(f"runtally: {line}")
    return None


def _die_of(number: int) -> None:
    """A shell stops its script only if the command died of the signal, rather than exited."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
