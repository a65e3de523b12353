import os
from typing import Any

import click

from runtally.drivers.play._options import Options, Setting
from runtally.journal import Journal
from runtally.projections._play._billing import ENGINE_MODES
from runtally.projections._play._requirements import requirements
from runtally.tools import _options as options
from runtally.tools import _play_options as shared
from runtally.tools._output import Exit
from runtally.tools._render._requirements import show_requirements


@click.command("doctor")
@click.option(
    "--engine", type=click.Choice(list(ENGINE_MODES)), help="Check this engine's settings."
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
    setting = Setting(Options(**flags), journal, os.environ)
    endpoint = setting.endpoint(flags["model"]) if flags["model"] else None
    if engine and endpoint and not engine.startswith(endpoint.vendor):
        raise click.UsageError(f"--engine {engine} does not run {endpoint.vendor}'s models.")
    view = requirements(setting.requirements(endpoint, engine))
    verdict = "A run can start." if view.ok else "A run would be refused."
    show_requirements(view, verdict, as_json=as_json)
    return Exit.DONE if view.ok else Exit.REFUSED
