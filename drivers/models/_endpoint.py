"""Where a model is, who pays for calling it, and at what rates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlsplit

from runtally.drivers.models._conversation import Prompt
from runtally.drivers.system import observe
from runtally.journal import BadInput
from runtally.journal.events import Billing, DispatchEnded, Rate, RateRecorded, Usage
from runtally.projections import billing
from runtally.projections.costs import RateKey, Rates
from runtally.projections.providers import PROVIDERS, Api, Provider, engine_at


@dataclass(frozen=True)
class Endpoint:
    """`provider` gives the API and the settings, and `engine` is what its dispatches carry."""

    provider: Provider
    engine: str
    model: str
    base_url: str
    key: str | None = field(default=None, repr=False)
    billing: Billing | None = None
    tier: str | None = None
    tools: bool = True

    @property
    def api(self) -> Api:
        return self.provider.apis[0]

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]


def resolve_endpoint(
    provider: Provider, model: str, environ: Mapping[str, str], tier: str | None, *, tools: bool
) -> Endpoint:
    url = environ.get(provider.url_variable or "", "").strip() or provider.base_url
    url, key = _check_base_url(url or ""), environ.get(provider.key_variable or "", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{provider.key_variable} holds characters that no key has. Set it again.")
    if tier is not None and tier not in provider.tiers:
        takes = ", ".join(provider.tiers) or "none"
        raise BadInput(f"{provider.name} cannot be sent that service tier. It takes {takes}.")
    return Endpoint(
        provider=provider,
        engine=engine_at(urlsplit(url).hostname) or provider.name,
        model=model,
        base_url=url,
        key=key or None,
        billing=billing.resolve(provider.billing_modes, observe(billing.SETTING, environ)),
        tier=tier,
        tools=tools,
    )


def _check_base_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    # The value is left out: it may be a key in the wrong setting.
    raise BadInput("The base URL must be a whole http:// or https:// address.")


def parse_model(spec: str) -> tuple[Provider, str]:
    name, _, model = spec.partition(":")
    playable = {provider.name: provider for provider in PROVIDERS if provider.base_url}
    if name not in playable or not model.strip():
        raise BadInput(f"A model is written {' or '.join(f'{name}:NAME' for name in playable)}.")
    return playable[name], model.strip()


class EndpointRates:
    def __init__(self, endpoint: Endpoint, rates: Rates) -> None:
        self._endpoint, self._rates = endpoint, rates
        self._recorded: list[Rate] = []

    def projection(self, prompt: Prompt) -> Decimal | None:
        return self.usd(prompt.input_tokens, prompt.max_tokens)

    def usd(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        usage = Usage(input=input_tokens, cache_read=0, cache_write=0, output=output_tokens)
        return self._rates.price(self._key(), usage).usd(usage)

    def unrecorded(self, ended: DispatchEnded | None = None) -> list[RateRecorded]:
        """The rates for the model asked for, or for those that served, that are new to this run."""
        keys = [self._key(line.model, ended) for line in ended.usage] if ended else [self._key()]
        known = len(self._recorded)
        for key in keys:
            rate = self._rates.find(key, self._recorded)
            if isinstance(rate, Rate) and rate not in self._recorded:
                self._recorded.append(rate)
        return [RateRecorded(rate=rate) for rate in self._recorded[known:]]

    def _key(self, model: str | None = None, ended: DispatchEnded | None = None) -> RateKey:
        endpoint, now = self._endpoint, datetime.now(UTC)
        tier, region = (ended.tier, ended.region) if ended else (endpoint.tier, None)
        return self._rates.rules.key(endpoint.engine, model or endpoint.model, now, tier, region)
