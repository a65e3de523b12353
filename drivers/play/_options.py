"""What the user asked for, in flags, the config file and the environment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from urllib.parse import urlsplit

from runtally.drivers._settings import observe
from runtally.drivers.models import _endpoint as endpoints
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.models._tariff import Tariff
from runtally.drivers.play._config import Config, load_config, with_dotenv
from runtally.drivers.play._gate import check
from runtally.drivers.prices._rate_file import load_rates
from runtally.journal import BadInput, Journal
from runtally.journal._scrub import KEY_VARIABLES
from runtally.journal.events import RequirementsChecked
from runtally.projections._play import _billing as billing

PathLike = str | os.PathLike[str]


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
        url = (
            environ.get(billing.BASE_URLS[vendor], "").strip()
            or endpoints.SERVICES[vendor].base_url
        )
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
