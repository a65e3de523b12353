import os
from typing import Any

import click

from runtally.drivers.play import Options, Settings
from runtally.journal import Journal
from runtally.projections.play import requirements
from runtally.projections.providers import provider_named
from runtally.tools import options
from runtally.tools.output import Exit, Result
from runtally.tools.views.runs import requirements_view

_ENGINES = ["anthropic", "openai", "anthropic-agent", "openai-agent"]


@click.command("doctor")
@click.option("--engine", type=click.Choice(_ENGINES), help="Check this engine's settings.")
@options.play_settings
@options.journal_and_json
def command(engine: str | None, journal: Journal, **flags: Any) -> Result:
    """Check what a run needs, without starting one.

    It shows whether each setting is there, and never what it holds.
    """
    settings, provider = Settings(Options(**flags), journal, os.environ), provider_named(engine)
    kind = settings.controller(flags["model"] or "explorer")
    if provider and kind.provider and provider.vendor != kind.provider.vendor:
        raise click.UsageError(f"--engine {engine} does not run {kind.provider.name}'s models.")
    view = requirements(settings.requirements(kind, provider))
    verdict = "A run can start." if view.ok else "A run would be refused."
    status = Exit.DONE if view.ok else Exit.REFUSED
    return Result(view, lambda: requirements_view(view, verdict), status)
