"""The demo's plan: the bundled game, through the real model driver, with no key or network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from runtally.drivers.builds import resolve_target
from runtally.drivers.controllers import DEFAULT_PERSONA, PERSONAS
from runtally.drivers.demo._provider import MODEL, RATE, SimulatedProvider
from runtally.drivers.models import Endpoint
from runtally.drivers.play import Config, Plan, RunSpec, check
from runtally.journal import Journal
from runtally.projections.costs import Rates, no_catalogue
from runtally.projections.providers import SIMULATED

GAME = Path(__file__).with_name("game")
_LINK = "http://127.0.0.1:1"
_MAX_STEPS = 20


@contextmanager
def demo_plan(journal: Journal, provider: SimulatedProvider) -> Iterator[Plan]:
    # Only what finds a browser: the demo reads no provider setting.
    names = ("PATH", "HOME", "RUNTALLY_BROWSER", "PLAYWRIGHT_BROWSERS_PATH")
    environ = {name: os.environ[name] for name in names if name in os.environ}
    spec = RunSpec(
        controller=MODEL,
        persona=DEFAULT_PERSONA,
        description=PERSONAS[DEFAULT_PERSONA],
        seed=0,
        steps=_MAX_STEPS,
        requirements=check(journal.root, environ, Config()),
        endpoint=Endpoint(SIMULATED, SIMULATED.name, MODEL, provider.url),
    )
    with TemporaryDirectory(prefix="runtally-demo-") as folder:
        yield Plan(
            target=resolve_target(str(copy_game(Path(folder), provider.url))),
            specs=(spec,),
            rates=Rates(no_catalogue, [RATE]),
            max_usd=Decimal("0.25"),
            offline=True,
            simulated=True,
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
