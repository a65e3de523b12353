"""A logged row's usage: a provider's own object, or counts under a logger's names."""

import re
from decimal import Decimal

from runtally.drivers.imports._fields import TOKEN_FIELDS, Fields
from runtally.drivers.usage import (
    Json,
    anthropic_usage,
    gemini_usage,
    openai_usage,
    responses_searches,
)
from runtally.journal import BadInput
from runtally.journal.events import Usage
from runtally.projections.providers import provider_named

_ANTHROPIC_KEYS = {"cache_creation_input_tokens", "cache_read_input_tokens", "iterations"}
# Names that say whether the input beside them includes the cache.
_APART = re.compile(r"uncached|nocache|cache(read|creation|write)inputtokens")
_INCLUDED = re.compile(r"cached|details|inputcachewrite")
_CACHE_COUNT = re.compile(r"(?<!un)cache.*token|token.*cache")
_NOT_A_CLASS = re.compile(r"ephemeral5m|cost|price|usd|rate|miss")


def shape_of(raw: Json | None) -> str | None:
    """The engine whose usage object this is, where its keys show it."""
    keys = raw.keys() if raw else set()
    if keys & {"promptTokenCount", "prompt_token_count"}:
        return "gemini"
    if keys & _ANTHROPIC_KEYS:
        return "anthropic" if "input_tokens" in keys else None
    detailed = keys & {"prompt_tokens_details", "input_tokens_details"}
    plain = "prompt_tokens" in keys and not any("cache" in key for key in keys)
    return "openai" if detailed or plain else None


def logged_usage(
    fields: Fields, raw: Json | None, model: str | None, engine: str | None
) -> tuple[Usage, ...]:
    if raw and not fields.hints.names.keys() & TOKEN_FIELDS:
        match shape_of(raw):
            case "anthropic":
                return anthropic_usage(raw, model)
            case "openai":
                response = fields.values.get("response")
                whole = response if isinstance(response, dict) else _top_level(fields)
                return openai_usage(raw, model, responses_searches(whole))
            case "gemini":
                return gemini_usage({_camel(key): value for key, value in raw.items()}, model)
        fields = Fields(raw, fields.hints)
    counts = {field: fields.count(field) for field in TOKEN_FIELDS}
    sent = counts["prompt"] if counts["input"] is None else counts["input"]
    if sent is None and counts["output"] is None:
        if any(counts.values()) or (raw and any(raw.values())):
            raise ValueError("its usage has no input or output count that is known by name")
        return ()
    if sent is None or counts["output"] is None:
        raise ValueError(f"it has no {'input' if sent is None else 'output'} count")
    _check_for_strays(fields)
    read, long = counts["cache_read"] or 0, counts["cache_write_1h"] or 0
    written = max(counts["cache_write"] or 0, long)
    if (read or written) and _includes_cache(fields, engine):
        sent -= read + written
    if sent < 0:
        raise ValueError("more tokens are cached than were sent")
    usage = Usage(
        model=model,
        input=sent,
        cache_read=read,
        cache_write=written,
        cache_write_1h=long,
        output=counts["output"],
        web_searches=counts["web_searches"] or 0,
    )
    return (usage,)


def _includes_cache(fields: Fields, engine: str | None) -> bool:
    key = fields.key("input")
    if key is None or "input" in fields.hints.names:
        return key is None
    cache = fields.key("cache_read") or fields.key("cache_write") or ""
    if _APART.search(key) or _APART.search(cache):
        return False
    if _INCLUDED.search(cache):
        return True
    if key.endswith("input"):  # as in runtally's own `input`, `cache_read`, `cache_write`
        return False
    if provider := provider_named(engine):
        return "messages" not in provider.apis  # Only that API counts the cache apart.
    raise BadInput(
        "The log does not show whether its input count includes the cached tokens. Pass "
        "--map prompt=NAME if it does, or --map input=NAME if it does not.",
        code="ambiguous_input",
    )


def _check_for_strays(fields: Fields) -> None:
    """Cached tokens under a name that we do not know would be priced wrongly, without a word."""
    if fields.hints.names.keys() & {"cache_read", "cache_write"}:
        return
    known = {key for field in TOKEN_FIELDS for key in fields.layout[field]}
    for key, value in fields.values.items():
        counted = isinstance(value, int | Decimal | str) and str(value).strip("0.,")[:1].isdigit()
        if (
            counted
            and key not in known
            and _CACHE_COUNT.search(key)
            and not _NOT_A_CLASS.search(key)
        ):
            raise BadInput(
                f"The log counts cached tokens under a name that is not known ({key}). Pass "
                f"--map cache_read={key} or --map cache_write={key}.",
                code="unknown_columns",
            )


def _top_level(fields: Fields) -> Json:
    return {"tool_usage": fields.values.get("toolusage"), "output": fields.values.get("output")}


def _camel(key: str) -> str:
    return re.sub(r"_(\w)", lambda found: found[1].upper(), key)
