"""Where a model is, and who pays for calling it."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from runtally.drivers.models._readings import Api
from runtally.journal import BadInput
from runtally.journal.events._dispatches import Billing


class Service(NamedTuple):
    """What a vendor offers: its API, its SDK's default base URL, and the tiers that it takes."""

    api: Api
    base_url: str
    tiers: tuple[str, ...]


SERVICES = {
    "anthropic": Service("messages", "https://api.anthropic.com", ("auto", "standard_only")),
    "openai": Service(
        "chat_completions",
        "https://api.openai.com/v1",
        ("auto", "default", "flex", "scale", "priority", "fast"),
    ),
}
_ENGINE_BY_HOST = {"openrouter.ai": "openrouter", "generativelanguage.googleapis.com": "gemini"}


@dataclass(frozen=True)
class Endpoint:
    """`vendor` is whose API it speaks, and `engine` is what its dispatches are stamped with."""

    vendor: str
    engine: str
    model: str
    base_url: str
    key: str | None = field(default=None, repr=False)
    billing: Billing | None = None
    tier: str | None = None
    tools: bool = True

    @property
    def api(self) -> Api:
        return SERVICES[self.vendor].api

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]


def parse_model(spec: str) -> tuple[str, str]:
    vendor, _, model = spec.partition(":")
    if vendor not in SERVICES or not model.strip():
        raise BadInput("A model is written anthropic:NAME or openai:NAME.")
    return vendor, model.strip()


def check_base_url(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    # The value is left out: it may be a key in the wrong setting.
    raise BadInput("The base URL must be a whole http:// or https:// address.")


def check_tier(vendor: str, tier: str | None) -> str | None:
    tiers = SERVICES[vendor].tiers
    if tier is not None and tier not in tiers:
        raise BadInput(f"{vendor} cannot be sent that service tier. It takes {', '.join(tiers)}.")
    return tier


def engine_at(host: str | None, default: str) -> str:
    """Who serves a compatible API: the host where we know it, else the API's own vendor."""
    return _ENGINE_BY_HOST.get(host or "", default)


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url.strip()).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
