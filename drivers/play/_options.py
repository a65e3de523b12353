"""What the user asked for, in flags, the config file and the environment."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from urllib.parse import urlsplit

from runtally.drivers.models import Endpoint, EndpointRates, check_base_url, check_tier, parse_model
from runtally.drivers.play._config import Config, load_config, with_dotenv
from runtally.drivers.play._gate import check
from runtally.drivers.prices import load_rates
from runtally.drivers.system import observe
from runtally.journal import BadInput, Journal, keys_in
from runtally.journal.events import RequirementsChecked
from runtally.projections import billing
from runtally.projections.providers import Provider, engine_at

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

    def endpoint(self, spec: str) -> Endpoint:
        provider, model = parse_model(spec)
        environ = self._environ_for(provider)
        url = environ.get(provider.url_variable or "", "").strip() or provider.base_url
        url, key = check_base_url(url or ""), environ.get(provider.key_variable or "", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise BadInput(
                f"{provider.key_variable} holds characters that no key has. Set it again."
            )
        self.journal.add_secret(key)
        return Endpoint(
            provider=provider,
            engine=engine_at(urlsplit(url).hostname) or provider.name,
            model=model,
            base_url=url,
            key=key or None,
            billing=billing.resolve(provider.billing_modes, observe(billing.SETTING, environ)),
            tier=check_tier(provider, self.options.service_tier),
            tools=not self.options.no_tools,
        )

    def requirements(
        self, endpoint: Endpoint | None, provider: Provider | None = None
    ) -> RequirementsChecked:
        priced = None
        if endpoint and (self.max_usd, self.max_total_usd) != (None, None):
            priced = EndpointRates(endpoint, self.rates).usd(1, 1) is not None
        provider = provider or (endpoint.provider if endpoint else None)
        return check(
            self.journal.root, self._environ_for(provider), self.config, provider, priced=priced
        )

    def _environ_for(self, provider: Provider | None) -> Mapping[str, str]:
        url, variable = self.options.base_url, provider.url_variable if provider else None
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
