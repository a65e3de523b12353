"""From what the user asked for to a plan. Everything that can be checked first is checked here."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from runtally.drivers._settings import observe
from runtally.drivers.models import _endpoint as endpoints
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.models._tariff import Tariff
from runtally.drivers.play._config import Config, load_config, with_dotenv
from runtally.drivers.play._gate import check
from runtally.drivers.play._personas import DEFAULT_PERSONA, PERSONAS
from runtally.drivers.play._script import read_script
from runtally.drivers.prices._rate_file import load_rates
from runtally.drivers.web._browser import find_browser
from runtally.drivers.web._target import Target, resolve_target
from runtally.journal import BadInput, Journal
from runtally.journal._scrub import KEY_VARIABLES
from runtally.journal.events import Action, RequirementsChecked
from runtally.projections._play import _billing as billing
from runtally.projections._prices import Rates

T = TypeVar("T")
PathLike = str | os.PathLike[str]

DEFAULT_STEPS = 60
DEFAULT_MINUTES = 30.0
DEFAULT_PARALLEL = 2


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `runtally play`. A limit left as None is `runtally.toml`'s, or a default."""

    model: str | None = None
    base_url: str | None = None
    service_tier: str | None = None
    no_tools: bool = False
    script: PathLike | None = None
    compare: str | None = None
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
    rates: PathLike | None = None
    config: PathLike | None = None
    dotenv: PathLike | None = None


@dataclass(frozen=True)
class Seat:
    """One run of the plan. It has an `endpoint`, or a `script`, or else it is the explorer's."""

    controller: str
    persona: str
    description: str
    seed: int
    steps: int | None
    requirements: RequirementsChecked
    endpoint: Endpoint | None = None
    script: tuple[Action, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    target: Target
    seats: tuple[Seat, ...]
    rates: Rates
    browser: str | None = None
    brief: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_minutes: float = DEFAULT_MINUTES
    max_usd: Decimal | None = None
    max_total_usd: Decimal | None = None
    parallel: int = DEFAULT_PARALLEL
    offline: bool = False
    record_video: bool = False
    hold_clock: bool = False
    simulated: bool = False


class Setting:
    """What the options, the config file and the environment say together."""

    def __init__(self, options: Options, journal: Journal, environ: Mapping[str, str]) -> None:
        self.options, self.journal = options, journal
        self.config: Config = load_config(_path(options.config))
        self.environ = with_dotenv(environ, _path(options.dotenv))
        self.rates = load_rates(_path(options.rates))
        self.max_usd = _cap("max_usd", options.max_usd, self.config.max_usd)
        self.max_total_usd = _cap("max_total_usd", options.max_total_usd, self.config.max_total_usd)
        for name in (*KEY_VARIABLES, *self.config.variables):
            journal.add_secret(self.environ.get(name, ""))

    def endpoint(self, spec: str) -> Endpoint:
        vendor, model = endpoints.parse_model(spec)
        environ = self._environ_for(vendor)
        url = environ.get(billing.BASE_URLS[vendor], "").strip() or endpoints.VENDORS[vendor][1]
        url, key = endpoints.check_base_url(url), environ.get(billing.KEYS[vendor], "").strip()
        if not (key.isascii() and key.isprintable()):
            raise BadInput(
                f"{billing.KEYS[vendor]} holds characters that no key has. Set it again."
            )
        return Endpoint(
            vendor=vendor,
            engine=endpoints.engine_at(urlsplit(url).hostname, vendor),
            model=model,
            base_url=url,
            key=key or None,
            billing=billing.resolve(vendor, observe(billing.SETTING, environ)),
            tier=endpoints.check_tier(vendor, self.options.service_tier),
            tools=not self.options.no_tools,
        )

    def requirements(
        self, endpoint: Endpoint | None, engine: str | None = None
    ) -> RequirementsChecked:
        priced = None
        if endpoint and (self.max_usd, self.max_total_usd) != (None, None):
            priced = Tariff(endpoint, self.rates).usd(1, 1) is not None
        engine = engine or (endpoint.vendor if endpoint else None)
        return check(
            self.journal.root, self._environ_for(engine), self.config, engine, priced=priced
        )

    def _environ_for(self, engine: str | None) -> Mapping[str, str]:
        url, variable = self.options.base_url, billing.BASE_URLS.get(engine or "")
        return self.environ | {variable: url} if url and variable else self.environ


def make_plan(target: str, setting: Setting) -> Plan:
    options, config = setting.options, setting.config
    resolved = resolve_target(target)
    steps = _limit("steps", options.steps, config.steps)
    personas = _personas(options.personas, PERSONAS | config.personas)
    seats = []
    for controller in _controllers(options):
        endpoint = setting.endpoint(controller) if ":" in controller else None
        script = read_script(Path(options.script or "")) if controller == "script" else None
        limit = steps or DEFAULT_STEPS if script is None else options.steps
        needs = setting.requirements(endpoint)
        seats += [
            Seat(controller, name, description, options.seed + n, limit, needs, endpoint, script)
            for n, (name, description) in enumerate(personas.items())
        ]
    return Plan(
        target=resolved,
        seats=tuple(seats),
        rates=setting.rates,
        browser=find_browser(setting.environ),
        brief=options.brief or config.brief,
        variables={name: setting.environ.get(name, "") for name in config.variables},
        max_minutes=_limit("max_minutes", options.max_minutes, config.max_minutes)
        or DEFAULT_MINUTES,
        max_usd=setting.max_usd,
        max_total_usd=setting.max_total_usd,
        parallel=_limit("parallel", options.parallel, config.parallel) or DEFAULT_PARALLEL,
        offline=options.offline,
        record_video=options.record_video,
        hold_clock=options.hold_clock,
    )


def _controllers(options: Options) -> list[str]:
    if options.model and options.script:
        raise BadInput("Give --model or --script, not both.")
    for spec in (options.model, None if options.compare == "explorer" else options.compare):
        if spec is not None:
            endpoints.parse_model(spec)
    first = options.model or ("script" if options.script else "explorer")
    if options.compare == first:
        raise BadInput("--compare needs a different controller: explorer, or another model.")
    names = [first, options.compare] if options.compare else [first]
    for flag in ("base_url", "service_tier", "no_tools"):
        if getattr(options, flag) and not any(":" in name for name in names):
            raise BadInput(f"--{flag.replace('_', '-')} is for a model. Name one with --model.")
    if options.base_url and len({name.partition(":")[0] for name in names if ":" in name}) > 1:
        raise BadInput("One --base-url cannot serve two vendors. Set each in its own variable.")
    return names


def _personas(names: Sequence[str], known: Mapping[str, str]) -> dict[str, str]:
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in known:
            nearest = ", ".join(get_close_matches(name, known, 8, cutoff=0))
            raise BadInput(f"There is no persona {name!r}. Choose from {nearest}.")
    return {name: known[name] for name in names or [DEFAULT_PERSONA]}


def _limit(name: str, flag: T | None, configured: T | None) -> T | None:
    value = configured if flag is None else flag
    if isinstance(value, int | float) and not value > 0:
        raise BadInput(f"{name.replace('_', '-')} must be more than zero.")
    return value


def _cap(name: str, flag: Decimal | str | None, configured: Decimal | None) -> Decimal | None:
    value = configured if flag is None else flag
    try:
        if value is None or 0 <= (usd := Decimal(str(value).removeprefix("$"))) < 10**9:
            return None if value is None else usd
    except InvalidOperation:
        pass
    raise BadInput(f"{name.replace('_', '-')} must be an amount in dollars, such as 0.50.")


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
