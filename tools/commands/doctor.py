import os
from typing import Any

import click

from runtally.drivers.play import Options, Settings
from runtally.journal import Journal
from runtally.projections.play import requirements
from runtally.projections.providers import PROVIDERS, provider_named
from runtally.tools.options import general as options
from runtally.tools.options import play as shared
from runtally.tools.output import Exit
from runtally.tools.views.requirements import show_requirements


@click.command("doctor")
@click.option(
    "--engine",
    type=click.Choice([provider.name for provider in PROVIDERS if provider.key_variable]),
    help="Check this engine's settings.",
)
@shared.model
@shared.base_url
@shared.service_tier
@shared.max_usd
@shared.rates
@shared.config
@shared.dotenv
@options.journal_option
@options.json_option
def command(engine: str | None, journal: Journal, as_json: bool, **flags: Any) -> Exit:
    """Check what a run needs, without starting one.

    It shows whether each setting is there, and never what it holds.
    """
    setting = Settings(Options(**flags), journal, os.environ)
    endpoint = setting.endpoint(flags["model"]) if flags["model"] else None
    provider = provider_named(engine)
    if provider and endpoint and provider.vendor != endpoint.provider.vendor:
        raise click.UsageError(f"--engine {engine} does not run {endpoint.provider.name}'s models.")
    view = requirements(setting.requirements(endpoint, provider))
    verdict = "A run can start." if view.ok else "A run would be refused."
    show_requirements(view, verdict, as_json=as_json)
    return Exit.DONE if view.ok else Exit.REFUSED
