"""The flags that settle a table's dates and numbers where the file itself does not.

Put both on a command, and pass `Spelling(date_order, decimal)` to `open_table`.
"""

import click

date_order_option = click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether 03/04/2026 has its day or its month first, if the file does not show.",
)
decimal_option = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark in 1,234 or 1.234, if the file does not show.",
)
