"""The demo's plan: the bundled game, through the real model driver, with no key or network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from runtally.drivers.controllers import (
    DEFAULT_PERSONA,
    PERSONAS,
    Briefing,
    ControllerSettings,
    ModelKind,
)
from runtally.drivers.demo._provider import MODEL, RATE, SimulatedProvider
from runtally.drivers.models import Endpoint
from runtally.drivers.play import Config, Options, Plan, RunSpec, check
from runtally.drivers.web import WebDriver
from runtally.journal import Journal
from runtally.journal.events import Setup
from runtally.projections.costs import Rates, no_catalogue
from runtally.projections.providers import SIMULATED

GAME = Path(__file__).with_name("game")
_LINK = "http://127.0.0.1:1"
_MAX_STEPS = 20


@contextmanager
def demo_plan(journal: Journal, provider: SimulatedProvider) -> Iterator[Plan]:
    driver, rates, options = WebDriver(), Rates(no_catalogue, [RATE]), Options(offline=True)
    # An empty environment: the demo reads no provider setting.
    settings = ControllerSettings(options, journal, rates, {})
    kind = ModelKind(MODEL, settings, Endpoint(SIMULATED, SIMULATED.name, MODEL, provider.url))
    briefing = Briefing(
        game=driver.info,
        persona=PERSONAS[DEFAULT_PERSONA],
        steps=_MAX_STEPS,
    )
    needs = driver.requirements(os.environ), settings.billing_requirements(None)
    checked = check(journal.root, {}, Config(), *needs)
    spec = RunSpec(kind, DEFAULT_PERSONA, briefing, checked, Setup(seed=0))
    with TemporaryDirectory(prefix="runtally-demo-") as folder:
        subject, target = driver.resolve(str(copy_game(Path(folder), provider.url)))
        yield Plan(
            driver=driver,
            subject=subject,
            target=target,
            options=options,
            specs=(spec,),
            rates=rates,
            environ=os.environ,
            max_usd=Decimal("0.25"),
            simulated=True,
            confirm_seconds=0,
        )


def copy_game(folder: Path, elsewhere: str) -> Path:
    """A copy of the game whose planted link leads to `elsewhere`."""
    game = folder / "lantern-keeper"
    game.mkdir()
    for file in GAME.iterdir():
        shutil.copyfile(file, game / file.name)
    page = game / "index.html"
    page.write_bytes(page.read_bytes().replace(_LINK.encode(), elsewhere.encode()))
    return game
