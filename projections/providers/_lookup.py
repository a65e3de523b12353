"""Finding a provider's row by a name, an address, an API or a model."""

import re
from functools import lru_cache

from runtally.projections.providers._names import bare_name
from runtally.projections.providers._row import Api, Provider, Terms
from runtally.projections.providers._rows import PROVIDERS

# The engine of a logged call that shows none, and of a call to a host that no row has.
UNKNOWN, UNKNOWN_HOST = "unknown", "unknown-host"
_OPEN_MODEL = re.compile(r"[/:]|gguf|\db\b|qwen|llama|gemma|gpt-oss|phi-?\d|smollm")


def provider_named(engine: str | None) -> Provider | None:
    """Case and punctuation do not count, and a vendor's name stands for its first provider."""
    wanted = _letters(engine or "")
    return next((p for p in PROVIDERS if wanted in _names(p.name, p.vendor, p.aliases)), None)


def vendor_of(engine: str | None) -> str | None:
    provider = provider_named(engine)
    return provider.vendor if provider else None


def seller_of(engine: str) -> str:
    """Whose price list applies: the vendor's, or for its cloud, such as Vertex, that one's own."""
    provider = provider_named(engine)
    if provider is None:
        return engine.lower()
    apart = provider.is_cloud and provider is not provider_named(provider.vendor)
    return provider.name if apart else provider.vendor


def terms_of(engine: str | None) -> Terms:
    first = provider_named(vendor_of(engine))
    return first.terms if first else Terms()


def engine_named(name: str) -> str:
    """The engine that a person or a log means."""
    provider = provider_named(name)
    return provider.name if provider else name.lower()


def engine_at(host: str | None, path: str = "") -> str | None:
    return next((p.name for p in PROVIDERS if _at(p, f"{host}{path}")), None)


def region_at(host: str | None) -> str | None:
    """The region of a host that serves only one, such as eu.api.openai.com."""
    found = next(filter(None, (_at(p, host or "") for p in PROVIDERS)), None)
    return found.groupdict().get("region") if found else None


def engine_speaking(api: Api | None) -> str | None:
    return next((p.name for p in PROVIDERS if api in p.apis), None)


def engine_serving(model: str | None) -> str | None:
    """The engine that a model's name shows, by itself or by a prefix such as `bedrock/`."""
    name = bare_name(model or "")
    by_name = next((p for p in PROVIDERS if p.models and re.match(p.models, name)), None)
    prefix, _, rest = name.partition("/")
    named = provider_named(prefix) if rest and not by_name else None
    # In openai/gpt-oss-120b, the prefix names the maker of a model that others serve.
    if named and named.closed_models and not re.match(named.models or "", bare_name(rest)):
        return None
    return found.name if (found := by_name or named) else None


def engine_on_loopback(api: Api | None, model: str | None) -> str:
    """A server on this machine runs an open model itself, or else is a proxy to a vendor."""
    provider = provider_named(engine_serving(model))
    if provider and (provider.closed_models or provider.is_cloud):
        return provider.name
    if provider or _OPEN_MODEL.search((model or "").lower()):
        return UNKNOWN_HOST
    return engine_speaking(api) or UNKNOWN_HOST


def own_name(engine: str, model: str) -> str:
    """A model's name without a prefix that only names its engine's vendor."""
    prefix, _, rest = model.partition("/")
    routed = rest and vendor_of(prefix) and vendor_of(prefix) == vendor_of(engine)
    return rest.removeprefix("converse/").removeprefix("invoke/") if routed else model


def _at(provider: Provider, address: str) -> re.Match[str] | None:
    return next(filter(None, (re.match(f"(?:{h})(/|$)", address) for h in provider.hosts)), None)


@lru_cache(maxsize=256)
def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=256)
def _names(name: str, vendor: str, aliases: tuple[str, ...]) -> set[str]:
    return {_letters(each) for each in (name, vendor, *aliases)}
