"""Where a model is, who pays for calling it, and at what rates."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlsplit

from msgspec.structs import replace

from runtally.drivers.models._conversation import Prompt
from runtally.drivers.models._families import needs_responses, thinks
from runtally.drivers.system import is_loopback, observe
from runtally.journal import BadInput
from runtally.journal.events import Billing, DispatchEnded, Rate, RateRecorded, Usage
from runtally.projections import billing
from runtally.projections.costs import RateKey, Rates
from runtally.projections.providers import (
    SIMULATED,
    UNKNOWN_HOST,
    Api,
    Provider,
    engine_at,
    engine_named,
    engine_on_loopback,
    provider_named,
    region_at,
)

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_CLAUDES_EFFORTS = EFFORTS[2:]
_APIS: tuple[Api, ...] = ("messages", "chat_completions", "responses")
# The first ceiling on a reply. Thinking counts toward it.
_CEILING, _THINKING_CEILING = 2048, 8192


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The flags of `runtally play` that shape a model's calls."""

    base_url: str | None = None
    engine: str | None = None
    service_tier: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    no_tools: bool = False


@dataclass(frozen=True)
class Endpoint:
    """`provider` gives the settings, and `engine` is what its dispatches carry.

    `max_output_tokens` is the user's own ceiling, which is never raised.
    """

    provider: Provider
    engine: str
    model: str
    base_url: str
    key: str | None = field(default=None, repr=False)
    billing: Billing | None = None
    _: KW_ONLY
    api: Api = "messages"
    tier: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    tools: bool = True

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def region(self) -> str | None:
        return region_at(urlsplit(self.base_url).hostname)

    @property
    def at_own_host(self) -> bool:
        return _engine_at(self.base_url) in (self.provider.name, self.provider.vendor)


def resolve_endpoint(
    provider: Provider, model: str, environ: Mapping[str, str], options: ModelOptions
) -> Endpoint:
    url = environ.get(provider.url_variable or "", "").strip() or provider.base_url
    if not url:
        raise BadInput(f"{provider.name} has no address of its own here. Give one with --base-url.")
    url, key = check_base_url(url), environ.get(provider.key_variable or "", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{provider.key_variable} holds characters that no key has. Set it again.")
    api, ceiling = _api(provider, model, url), options.max_output_tokens
    _check_choice(provider.name, "service tier", options.service_tier, provider.tiers)
    efforts = _CLAUDES_EFFORTS if api == "messages" else EFFORTS
    _check_choice(provider.name, "effort", options.effort, efforts)
    if ceiling is not None and not 0 < ceiling < 10**7:
        raise BadInput("--max-output-tokens must be more than zero, and under ten million.")
    return Endpoint(
        provider=provider,
        engine=_engine(provider, model, url, options.engine),
        model=model,
        base_url=url,
        key=key or None,
        billing=billing.resolve(provider.billing_modes, observe(billing.SETTING, environ)),
        api=api,
        tier=options.service_tier,
        effort=options.effort,
        max_output_tokens=ceiling,
        tools=not options.no_tools,
    )


def _api(provider: Provider, model: str, url: str) -> Api:
    if "responses" in provider.apis and (_engine_at(url) == "openai" or needs_responses(model)):
        return "responses"
    return provider.apis[0]


def _engine(provider: Provider, model: str, url: str, named: str | None) -> str:
    """Who bills. `openai:` and `anthropic:` name an API too, so they alone do not say."""
    if named is not None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", named):
            raise BadInput("--engine takes a short name, such as groq or my-server.")
        return engine_named(named)
    if known := _engine_at(url):
        return known
    if not is_loopback(url):
        return UNKNOWN_HOST
    return (
        engine_on_loopback(provider.apis[0], model)
        if provider.name in ("openai", "anthropic")
        else provider.name
    )


def _engine_at(url: str) -> str | None:
    parts = urlsplit(url)
    return engine_at(parts.hostname, parts.path)


def _check_choice(name: str, what: str, given: str | None, takes: tuple[str, ...]) -> None:
    if given is not None and given not in takes:
        raise BadInput(f"{name} cannot be sent that {what}. It takes {', '.join(takes) or 'none'}.")


def check_base_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    # The value is left out: it may be a key in the wrong setting.
    raise BadInput("The base URL must be a whole http:// or https:// address.")


def parse_model(spec: str) -> tuple[Provider, str]:
    """A row with no variables of its own gets the usual ones, such as NOVITA_API_KEY."""
    name, _, model = spec.partition(":")
    provider = provider_named(name)
    if not (provider and model.strip()) or provider is SIMULATED or provider.is_agent:
        raise BadInput(
            "A model is written PROVIDER:NAME, such as anthropic:NAME or openai:NAME. For another "
            "server, use one of those two with --base-url."
        )
    if not (provider.apis and provider.apis[0] in _APIS):
        raise BadInput(
            f"runtally cannot play through {provider.name}'s own API. Give the address of a "
            "compatible one: --model openai:NAME or anthropic:NAME, with --base-url."
        )
    stem = re.sub(r"\W", "_", provider.name.upper())
    key, url = (
        provider.key_variable or f"{stem}_API_KEY",
        provider.url_variable or f"{stem}_BASE_URL",
    )
    return replace(provider, key_variable=key, url_variable=url), model.strip()


class EndpointRates:
    def __init__(self, endpoint: Endpoint, rates: Rates) -> None:
        self._endpoint, self._rates = endpoint, rates
        self._recorded: list[Rate] = []

    def first_ceiling(self, cap_usd: Decimal | None) -> int:
        """Room to think, unless keeping that back for every call would leave little of the cap."""
        endpoint = self._endpoint
        thinking = endpoint.effort != "none" if endpoint.effort else thinks(endpoint.model)
        affordable = cap_usd is None or (self.usd(0, _THINKING_CEILING) or 0) <= cap_usd / 10
        return endpoint.max_output_tokens or (
            _THINKING_CEILING if thinking and affordable else _CEILING
        )

    def projection(self, prompt: Prompt) -> Decimal | None:
        return self.usd(prompt.input_tokens, prompt.max_tokens)

    def usd(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        """The most that they cost: input is dearer where it is written to a cache."""
        plain = Usage(input=input_tokens, cache_read=0, cache_write=0, output=output_tokens)
        cached = replace(plain, input=0, cache_write=input_tokens)
        usd, most = (self._rates.price(self._key(), usage).usd(usage) for usage in (plain, cached))
        return None if usd is None else max(usd, most or usd)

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
        tier, region = (ended.tier, ended.region) if ended else (endpoint.tier, endpoint.region)
        return self._rates.rules.key(endpoint.engine, model or endpoint.model, now, tier, region)
