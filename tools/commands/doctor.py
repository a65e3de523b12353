import os
from typing import Any

import click

from runtally.drivers.play import Options, Settings
from runtally.journal import Journal
from runtally.projections.play import requirements
from runtally.projections.providers import provider_named
from runtally.tools import options
from runtally.tools.commands._driver import driver_option
from runtally.tools.output import Exit, Result
from runtally.tools.views.runs import requirements_view

_ENGINES = ["anthropic", "openai", "anthropic-agent", "openai-agent"]


@click.command("doctor")
@click.argument("target", required=False)
@driver_option
@click.option("--offline", is_flag=True, help="Check that the game can be cut off the network.")
@click.option("--record-video", is_flag=True, help="Check that a video can be made.")
@click.option("--engine", type=click.Choice(_ENGINES), help="Check this engine's settings.")
@options.play_settings
@options.journal_and_json
def command(target: str | None, engine: str | None, journal: Journal, **flags: Any) -> Result:
    """Check what a run needs, without starting one.

    It shows whether each setting is there, and never what it holds. TARGET is the game, as you
    would give it to `play`.
    """
    settings, provider = Settings(Options(**flags), journal, os.environ), provider_named(engine)
    options.warn_of_rates(settings.rates.own)
    kind = settings.controller(flags["model"] or "explorer")
    if provider and kind.provider and provider.vendor != kind.provider.vendor:
        raise click.UsageError(f"--engine {engine} does not run {kind.provider.name}'s models.")
    driver = settings.driver(target)
    resolved = driver.resolve(target)[1] if target else None
    view = requirements(settings.requirements(kind, provider, driver, resolved))
    verdict = "A run can start." if view.ok else "A run would be refused."
    status = Exit.DONE if view.ok else Exit.REFUSED
    return Result(view, lambda: requirements_view(view, verdict), status)
