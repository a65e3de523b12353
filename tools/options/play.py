"""The options that `play` shares with `doctor` and `report`."""

import click

from runtally.projections.play import SEVERITIES
from runtally.tools.options.general import FILE

model = click.option("--model", metavar="SPEC", help="anthropic:NAME or openai:NAME.")
base_url = click.option(
    "--base-url", metavar="URL", help="A compatible server, written as the vendor's SDK takes it."
)
service_tier = click.option(
    "--service-tier", metavar="TIER", help="The provider's tier to ask for."
)
max_usd = click.option("--max-usd", metavar="USD", help="The most that one run may spend.")
rates = click.option("--rates", type=FILE, help="Your own prices, which come before list prices.")
config = click.option(
    "--config", type=FILE, help="Settings. Default: ./runtally.toml, if it is there."
)
dotenv = click.option(
    "--dotenv", type=FILE, help="A file of NAME=value lines, for keys and variables."
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit 1 on a finding this severe, or if nothing was played.",
)
