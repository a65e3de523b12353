"""A logged call's usage: a provider's own object, or a logger's names for the counts."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import product

from runtally.drivers.usage import READERS, Json, Reading, checked, count, short
from runtally.journal.events import Usage
from runtally.projections.providers import Api

_CHAT_CACHE_KEYS = {"num_cached_tokens", "prompt_cache_hit_tokens", "prompt_cache_miss_tokens"}
_ANTHROPIC_KEYS = {"cache_creation_input_tokens", "cache_read_input_tokens", "iterations"}
_ONLY_ANTHROPIC = {"server_tool_use", "cache_creation", "inference_geo", "speed"}


def api_of(raw: Json | None) -> Api | None:
    """The API whose usage object this is, where its keys show it."""
    keys = raw.keys() if raw else set()
    if keys & {"promptTokenCount", "prompt_token_count"}:
        return "generate_content"
    if "billed_units" in keys:
        return "cohere"
    if "inputTokens" in keys and any(key.startswith(("cacheRead", "cacheWrite")) for key in keys):
        return "converse" if keys & {"cacheReadInputTokens", "cacheWriteInputTokens"} else None
    if "prompt_tokens" in keys:
        strange = any("cache" in key for key in keys - _CHAT_CACHE_KEYS)
        return "chat_completions" if "prompt_tokens_details" in keys or not strange else None
    if "input_tokens" in keys and keys & (_ANTHROPIC_KEYS | _ONLY_ANTHROPIC):
        return "messages"
    return "responses" if keys >= {"input_tokens", "input_tokens_details"} else None


def provider_reading(api: Api, response: Json, raw: object, model: str | None) -> Reading:
    """The usage `raw`, read as it would be in a captured `response`."""
    reading = Reading(model=model)
    if raw is not None and not isinstance(raw, dict):
        raise ValueError("its usage is not a JSON object")
    response = response | {"type": None, "model": model, "usage": raw}
    if api == "generate_content" and raw:
        response = _camel(response) | {"usageMetadata": _camel(raw), "modelVersion": model}
    READERS[api](reading, response)
    return reading


class Counts:
    """A logger's names for each count, best first, with dots between levels.

    `tool` is input that stands beside the rest, and `free` names what costs nothing of its own.
    Any other count makes the cost a floor.
    """

    def __init__(self, *, free: str = "", **names: str) -> None:
        self._names = {field: each.split() for field, each in names.items()}
        self._known = {name for each in (free, *names.values()) for name in each.split()}

    def reading(
        self,
        raw: object,
        model: str | None,
        response_id: str | None = None,
        *,
        cache_apart: bool | None = None,
        reasoning_apart: bool = False,
    ) -> Reading:
        """The row's total settles what is counted apart, and else the two flags do.

        A `cache_apart` that is given holds whatever the total says, since a total may leave it out.
        """
        reading = Reading(model=model, response_id=response_id)
        if raw is not None and not isinstance(raw, dict):
            raise ValueError("its usage is not a JSON object")
        if raw:
            reading.raw_usage = raw
            reading.usage = (self._usage(dict(_flat(raw)), model, cache_apart, reasoning_apart),)
        return reading

    def _usage(self, raw: Json, model: str | None, cache_apart: bool | None, apart: bool) -> Usage:
        found = {
            field: next((n for name in names if (n := count(raw, name))), 0)
            for field, names in self._names.items()
            if any(raw.get(name) is not None for name in names)
        }
        if "input" not in found:
            raise ValueError(f"its usage has no {self._names['input'][0]}")
        read, long = found.get("cache_read", 0), found.get("cache_write_1h", 0)
        written, thought = max(found.get("cache_write", 0), long), found.get("reasoning", 0)
        sent, got, total = found["input"], found.get("output", 0), found.get("total")
        if "output" not in found and not (total == sent or "embed" in (model or "")):
            raise ValueError(f"its usage has no {self._names['output'][0]}")
        cached, tool = read + written, found.get("tool", 0)
        usual = bool(cache_apart) or cached > sent, apart or thought > got
        ways = (usual, *product((False, True), repeat=2))
        fits = (w for w in ways if total == sent + tool + got + cached * w[0] + thought * w[1])
        way = next(fits, usual)
        if cache_apart is not None and way[0] != usual[0]:
            way, total = (usual[0], way[1]), None
        if cached > sent and not way[0]:
            raise ValueError("more tokens are cached than were sent")
        usage = Usage(
            model=short(model),
            input=sent + tool - (0 if way[0] else cached),
            cache_read=read,
            cache_write=written,
            cache_write_1h=long,
            output=got + thought if way[1] else got,
            reasoning=found.get("reasoning"),
            web_searches=found.get("web_searches", 0),
        )
        unknown = (name for name, n in raw.items() if name not in self._known and _is_count(n))
        return checked(usage, {}, unknown, total)


def _flat(raw: Mapping[str, object], outer: str = "") -> Iterator[tuple[str, object]]:
    for name, value in raw.items():
        if isinstance(value, dict) and outer.count(".") < 4:
            yield from _flat(value, f"{outer}{name}.")
        else:
            yield outer + name, value


def _is_count(value: object) -> bool:
    if isinstance(value, str):
        return value.isdecimal() and bool(value.strip("0"))
    return type(value) in (int, Decimal) and value != 0


def _camel(value: Json, depth: int = 4) -> Json:
    """Google's Python SDK logs its objects with other names than they have on the wire."""

    def inner(each: object) -> object:
        if isinstance(each, list):
            return [_camel(i, depth - 1) if depth and isinstance(i, dict) else i for i in each]
        return _camel(each, depth - 1) if depth and isinstance(each, dict) else each

    return {re.sub(r"_(\w)", lambda m: m[1].upper(), key): inner(v) for key, v in value.items()}
