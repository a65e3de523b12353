"""The providers that runtally knows, one row each. No other module names a provider's facts."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from runtally.journal.events import Billing

Api = Literal["messages", "chat_completions", "responses", "generate_content"]

_DATE_SUFFIX = re.compile(r"(?:[-@]20\d{6}|-20\d\d-\d\d-\d\d|-preview-\d\d-\d{2,4}|-latest)$")
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-(\d+(?:-\d)?)|(\d+(?:-\d)?)-([a-z]+))")


class Provider(Struct, frozen=True, kw_only=True):
    # The engine that its dispatches carry, and other engines that mean the same.
    name: str
    aliases: tuple[str, ...] = ()
    # Who bills for it, by the id that genai-prices and statements use.
    vendor: str
    # What it speaks. Play uses the first.
    apis: tuple[Api, ...] = ()
    hosts: tuple[str, ...] = ()
    # A pattern for the start of its models' names, for logs that do not name the provider.
    models: str | None = None
    # Where play sends requests. A provider with none cannot be given to --model.
    base_url: str | None = None
    tiers: tuple[str, ...] = ()
    key_variable: str | None = None
    url_variable: str | None = None
    # The billing modes that it can be in. The first is the default.
    billing_modes: tuple[Billing, ...] = ("api-key", "cloud")
    # A command-line agent, and the variables that send its calls to a cloud.
    is_agent: bool = False
    cloud_switches: tuple[str, ...] = ()
    cloud_options: tuple[str, ...] = ()
    # Each response states the charge that will be on the bill.
    states_charge: bool = False


# An API's own maker comes before the others that speak it.
PROVIDERS = [
    Provider(
        name="anthropic",
        aliases=("anthropic-completions", "anthropic-direct"),
        vendor="anthropic",
        apis=("messages",),
        hosts=("api.anthropic.com",),
        models="claude",
        base_url="https://api.anthropic.com",
        tiers=("auto", "standard_only"),
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
    ),
    Provider(
        name="openai",
        vendor="openai",
        apis=("chat_completions", "responses"),
        hosts=("api.openai.com",),
        models=r"(ft:)?(gpt|chatgpt|codex|o\d|text-embedding-(3|ada))",
        base_url="https://api.openai.com/v1",
        tiers=("auto", "default", "flex", "scale", "priority", "fast"),
        key_variable="OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
    ),
    Provider(
        name="gemini",
        vendor="google",
        apis=("generate_content",),
        hosts=("generativelanguage.googleapis.com",),
        models="(models/)?gemini",
    ),
    Provider(
        name="openrouter",
        vendor="openrouter",
        apis=("chat_completions",),
        hosts=("openrouter.ai",),
        states_charge=True,
    ),
    Provider(
        name="anthropic-agent",
        vendor="anthropic",
        apis=("messages",),
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
        billing_modes=("subscription", "api-key", "cloud"),
        is_agent=True,
        cloud_switches=(
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_USE_BEDROCK",
        ),
        cloud_options=(
            "AWS_REGION",
            "AWS_PROFILE",
            "CLOUD_ML_REGION",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "ANTHROPIC_FOUNDRY_RESOURCE",
            "ANTHROPIC_MODEL",
            "ANTHROPIC_DEFAULT_OPUS_MODEL",
            "ANTHROPIC_DEFAULT_SONNET_MODEL",
            "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        ),
    ),
    Provider(
        name="openai-agent",
        vendor="openai",
        apis=("responses",),
        key_variable="CODEX_API_KEY",
        billing_modes=("subscription", "api-key"),
        is_agent=True,
    ),
    SIMULATED := Provider(name="simulated", vendor="simulated", apis=("messages",)),
]


def provider_named(engine: str | None) -> Provider | None:
    for provider in PROVIDERS:
        if engine == provider.name or engine in provider.aliases:
            return provider
    return None


def vendor_of(engine: str | None) -> str | None:
    provider = provider_named(engine)
    return provider.vendor if provider else None


def engine_named(name: str) -> str:
    """The engine that a person or a log means. A vendor's name stands for its first provider."""
    name = name.lower()
    return next((p.name for p in PROVIDERS if p.vendor == name), name)


def engine_at(host: str | None) -> str | None:
    return next((p.name for p in PROVIDERS if host in p.hosts), None)


def engine_speaking(api: Api | None) -> str | None:
    return next((p.name for p in PROVIDERS if api in p.apis), None)


def engine_serving(model: str | None) -> str | None:
    name = (model or "").lower()
    return next((p.name for p in PROVIDERS if p.models and re.match(p.models, name)), None)


def undated(model: str) -> str:
    """A model's name without its snapshot date: claude-haiku-4-5 for claude-haiku-4-5-20251001."""
    return _DATE_SUFFIX.sub("", model.lower())


@lru_cache(maxsize=1024)
def model_name(name: str) -> str:
    """One name for "Claude Haiku 4.5" on a statement and claude-haiku-4-5-20251001 in a call."""
    name = undated("-".join(name.split()))
    if found := _CLAUDE.fullmatch(name.replace(".", "-")):
        family, version = found[1] or found[4], found[2] or found[3]
        return f"claude-{family}-{version.removesuffix('-0')}"
    return name
