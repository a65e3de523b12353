import os
from pathlib import Path

import click

from runtally.drivers.gateway import Settings, all_routes, read_config, serve
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.tools import options
from runtally.tools.commands._through_gateway import gateway_flags
from runtally.tools.output import Result, say_serving


@click.command("gateway")
@options.port(8760)
@click.option(
    "--bind",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="The address to listen on. Default: 127.0.0.1. Others need $RUNTALLY_GATEWAY_TOKEN.",
)
@click.option("--config", type=options.FILE, help="A TOML file of upstreams and budgets.")
@gateway_flags
def command(
    port: int,
    bind: str,
    config: Path | None,
    upstreams: tuple[tuple[str, str], ...],
    settings: Settings,
    rates: Rates,
    journal: Journal,
) -> Result:
    """Record the model calls of a team's services, until stopped.

    Give each service a base URL here, such as http://127.0.0.1:8760/anthropic or
    http://127.0.0.1:8760/openai/v1.
    """
    given = read_config(config)
    # No base URL variable is read: in a team's shells they point at this gateway.
    routes = all_routes([*given.upstreams.items(), *upstreams], environ={})
    serve(
        journal,
        (bind, port),
        routes,
        settings,
        caps=given.caps,
        rates=rates,
        environ=os.environ,
        on_ready=say_serving,
    )
    return Result({}, lambda: None)
