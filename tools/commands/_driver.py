"""The option that says what kind of game a target is."""

import click

from runtally.drivers.play import NAMED_DRIVERS

driver_option = click.option(
    "--driver",
    type=click.Choice(list(NAMED_DRIVERS)),
    help="The kind of game. For a terminal or a desktop, TARGET is the command that starts it.",
)
