"""What the user asked for, in flags, the config file and the environment."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from runtally.drivers import controllers
from runtally.drivers.desktop import DesktopDriver
from runtally.drivers.games import GameDriver
from runtally.drivers.godot import GodotDriver
from runtally.drivers.play._config import Config, check, load_config, with_dotenv
from runtally.drivers.prices import load_rates
from runtally.drivers.terminal import TerminalDriver
from runtally.drivers.web import WebDriver
from runtally.journal import BadInput, Journal, keys_in
from runtally.journal.events import Device, RequirementsChecked, Setup
from runtally.projections.providers import Provider

PathLike = str | os.PathLike[str]

# What `--driver` can name.
NAMED_DRIVERS: dict[str, GameDriver] = {
    "web": WebDriver(),
    "terminal": TerminalDriver(),
    "desktop": DesktopDriver(),
    "godot": GodotDriver(),
}
# With no name, the first to claim a target plays it. The last claims every target left.
GAME_DRIVERS: list[GameDriver] = [NAMED_DRIVERS["godot"], NAMED_DRIVERS["web"]]
_VIEWPORTS = {"desktop": Setup().viewport, "phone": (390, 844)}
_SIDES = range(100, 4097)


@dataclass(frozen=True, kw_only=True)
class Options(controllers.ControllerOptions):
    """The flags of `runtally play`. A limit left as None is `runtally.toml`'s, or a default."""

    personas: Sequence[str] = ()
    brief: str | None = None
    seed: int = 0
    steps: int | None = None
    max_minutes: float | None = None
    max_usd: Decimal | str | None = None
    max_total_usd: Decimal | str | None = None
    parallel: int | None = None
    offline: bool = False
    record_video: bool = False
    hold_clock: bool = False
    real_time: bool = False
    device: Device = "desktop"
    viewport: str | None = None
    rates: PathLike | None = None
    config: PathLike | None = None
    dotenv: PathLike | None = None
    confirm_seconds: float | None = None
    driver: str | None = None


class Settings:
    """What the options, the config file and the environment say together."""

    def __init__(self, options: Options, journal: Journal, environ: Mapping[str, str]) -> None:
        self.options, self.journal = options, journal
        self.config: Config = load_config(_path(options.config))
        self.environ = with_dotenv(environ, _path(options.dotenv))
        self.rates = load_rates(_path(options.rates))
        self.max_usd = _cap("max_usd", options.max_usd, self.config.max_usd)
        self.max_total_usd = _cap("max_total_usd", options.max_total_usd, self.config.max_total_usd)
        declared = (self.environ.get(name, "") for name in self.config.variables)
        for secret in (*keys_in(self.environ), *declared):
            journal.add_secret(secret)
        caps = (cap for cap in (self.max_usd, self.max_total_usd) if cap is not None)
        self.for_controllers = controllers.ControllerSettings(
            options, journal, self.rates, self.environ, min(caps, default=None)
        )

    def setup(self, seed: int) -> Setup:
        """How to open the game for a run with this seed."""
        options, device = self.options, self.options.device
        if options.real_time and options.hold_clock:
            raise BadInput("Give --real-time or --hold-clock, not both.")
        if options.shared_world and options.hold_clock:
            raise BadInput("A shared world runs in real time, so drop --hold-clock.")
        if device not in _VIEWPORTS:
            raise BadInput(f"--device must be {' or '.join(_VIEWPORTS)}.")
        width, height = _VIEWPORTS[device] if options.viewport is None else _size(options.viewport)
        fixed = None if options.real_time or options.shared_world else seed
        return Setup(seed=fixed, device=device, width=width, height=height)

    def driver(self, target: str | None) -> GameDriver:
        """With no target and no name, the default."""
        if (name := self.options.driver) is None:
            claiming = (driver for driver in GAME_DRIVERS if target and driver.claims(target))
            return next(claiming, GAME_DRIVERS[-1])
        if name not in NAMED_DRIVERS:
            raise BadInput(f"--driver must be one of {', '.join(NAMED_DRIVERS)}.")
        return NAMED_DRIVERS[name]

    def controller(self, name: str) -> controllers.ControllerKind:
        return controllers.controller_named(name, self.for_controllers)

    def requirements(
        self,
        kind: controllers.ControllerKind | None,
        engine: Provider | None = None,
        driver: GameDriver | None = None,
        resolved: Any = None,
    ) -> RequirementsChecked:
        """With `engine`, that engine's settings are checked in place of the controller's."""
        kind, driver = kind or self.controller("explorer"), driver or self.driver(None)
        parts = [
            self.for_controllers.billing_requirements(engine) if engine else kind.requirements()
        ]
        if not (engine and engine.is_agent):  # Someone else's runner opens the game itself.
            parts[:0] = self._game_requirements(driver, resolved)
        capped = kind.calls_model and self.for_controllers.cap_usd is not None
        priced = kind.has_price if capped else None
        return check(self.journal.root, self.environ, self.config, *parts, priced=priced)

    def _game_requirements(self, driver: GameDriver, resolved: Any) -> list[RequirementsChecked]:
        offline, video = self.options.offline, self.options.record_video
        more = driver.run_requirements(resolved, self.environ, offline=offline, video=video)
        return [driver.requirements(self.environ), *more]


def _cap(name: str, flag: Decimal | str | None, configured: Decimal | None) -> Decimal | None:
    value = configured if flag is None else flag
    if value is None:
        return None
    with suppress(InvalidOperation):
        usd = Decimal(str(value).removeprefix("$"))
        if 0 <= usd < 10**9:
            return usd
    raise BadInput(f"{name.replace('_', '-')} must be an amount in dollars, such as 0.50.")


def _size(written: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})[xX](\d{1,4})", written.strip())
    if match and int(match[1]) in _SIDES and int(match[2]) in _SIDES:
        return int(match[1]), int(match[2])
    sides = f"from {_SIDES[0]} to {_SIDES[-1]}"
    raise BadInput(f"--viewport must be a width and a height {sides}, such as 800x600.")


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
