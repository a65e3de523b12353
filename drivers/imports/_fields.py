"""A logged row's fields and token counts, found by their usual names in JSON or in a table."""

import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from runtally.drivers import tables
from runtally.drivers.imports._json_lines import json_object
from runtally.drivers.imports._rows import ImportOptions, digest
from runtally.drivers.tables import column_key
from runtally.drivers.usage import (
    Json,
    anthropic_usage,
    count,
    gemini_usage,
    openai_usage,
    responses_searches,
)
from runtally.journal import BadInput
from runtally.journal.events import Usage
from runtally.projections.providers import provider_named

# Best first. Case and punctuation do not count, so `usage_raw.input_tokens` is a path or a column.
_NAMES = {
    "time": "timestamp ts created_at time datetime created date",
    "model": "model model_id model_name model_version",
    "id": "response_id message_id generation_id id",
    "usage": "usage usage_raw usage_metadata token_usage",
    "engine": "engine provider",
    "billing": "billing auth_mode",
    "stage": "stage",
    "tier": "service_tier",
    "status": "status_code http_status status",
    "error": "error",
    "stop_reason": "stop_reason finish_reason",
}
_TOKEN_NAMES = {
    "input": "uncached_input_tokens input_no_cache input_tokens tokens_in in_tokens input",
    "prompt": "prompt_tokens",
    "cache_read": (
        "cache_read_input_tokens cache_read_tokens cache_read cached_tokens cached_input_tokens "
        "input_cached_tokens prompt_tokens_details.cached_tokens "
        "input_tokens_details.cached_tokens input_token_details.cache_read"
    ),
    "cache_write": (
        "cache_creation_input_tokens cache_write_input_tokens cache_creation_tokens "
        "cache_write_tokens cache_write input_cache_write_tokens "
        "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
        "prompt_tokens_details.cache_creation_tokens input_token_details.cache_creation"
    ),
    "cache_write_1h": "cache_creation.ephemeral_1h_input_tokens cache_write_1h",
    "output": "output_tokens completion_tokens tokens_out out_tokens output",
    "web_searches": "server_tool_use.web_search_requests web_search_requests web_searches",
}
FIELDS = (*_NAMES, *_TOKEN_NAMES)
TOKEN_FIELDS = tuple(_TOKEN_NAMES)
_INSIDE = ("", "message", "response")
_USAGES = tuple(outer + name for outer in _INSIDE for name in _NAMES["usage"].split())
_KEYS = {
    field: [column_key(outer + name) for name in names.split() for outer in outers]
    for table, outers in ((_NAMES, _INSIDE), (_TOKEN_NAMES, (*_USAGES, "tokens", *_INSIDE)))
    for field, names in table.items()
}
_MAX_DEPTH = 4
_ANTHROPIC_KEYS = {"cache_creation_input_tokens", "cache_read_input_tokens", "iterations"}
# Names that say whether the input beside them includes the cache.
_APART = re.compile(r"uncached|nocache|cache(read|creation|write)inputtokens")
_INCLUDED = re.compile(r"cached|details|inputcachewrite")
_CACHE_COUNT = re.compile(r"(?<!un)cache.*token|token.*cache")
_NOT_A_CLASS = re.compile(r"ephemeral5m|cost|price|usd|rate|miss")


@lru_cache(maxsize=256)
def layout(keys: tuple[str, ...], names: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    """For each field, the keys that may hold it. A name given with --map is that field's alone."""
    mapped = {field: column_key(name) for field, name in names}
    free = set(keys) - set(mapped.values())
    usual = {field: [key for key in _KEYS[field] if key in free] for field in FIELDS}
    return usual | {field: [key] if key in keys else [] for field, key in mapped.items()}


class Fields:
    """A JSON object. Its methods raise ValueError for a value that cannot be what is asked for."""

    def __init__(self, values: Json, hints: ImportOptions) -> None:
        self.hints = hints
        self.values = dict(_flat(values, "", _MAX_DEPTH))
        self.layout = layout(tuple(self.values), tuple(hints.names.items()))

    def key(self, field: str) -> str | None:
        """Where this row has a value for the field."""
        for key in self.layout[field]:
            value = self.values[key]
            if value is not None and (field not in TOKEN_FIELDS or _is_count(key, value)):
                return key
        return None

    def value(self, field: str) -> Any:
        return self.values[key] if (key := self.key(field)) else None

    def text(self, field: str) -> str | None:
        value = self.value(field)
        return value.strip() or None if isinstance(value, str) else None

    def count(self, field: str) -> int | None:
        return count(self.values, key) if (key := self.key(field)) else None

    def usage(self) -> Json | None:
        value = self.value("usage")
        if isinstance(value, str):
            try:
                return json_object(value)
            except ValueError:
                pass
        if value is None or isinstance(value, dict):
            return value
        raise ValueError("its usage is not a JSON object")


class Cells(Fields):
    """A table's row. The table reads numbers and dates, and raises `BadRow`."""

    def __init__(self, row: tables.Row, hints: ImportOptions) -> None:
        super().__init__({key: row.text(key) for key in row.table.header.places if key}, hints)
        self._row = row

    def digest(self) -> bytes:
        """The same however a spreadsheet has spelled the row's numbers and its time."""
        content = {key: value for key, value in self.values.items() if value is not None}
        content |= {key: self.count(field) for field in TOKEN_FIELDS if (key := self.key(field))}
        if key := self.key("time"):
            content[key] = self.moment(key).replace(microsecond=0)
        return digest(msgspec.json.encode(content, order="sorted"))

    def count(self, field: str) -> int | None:
        # A blank is asked for too, so that the table can say if the row stops short of it.
        key = self.key(field) or next((k for k in self.layout[field] if not self.values[k]), None)
        return self._row.count(self._as_written(key)) if key else None

    def moment(self, key: str) -> datetime:
        found = self._row.moment(self._as_written(key))
        assert found is not None
        return found

    def _as_written(self, key: str) -> str:
        header = self._row.table.header
        return header.names[header.places[key][0]]


def _flat(values: Json, outer: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = outer + column_key(name)
        yield key, value
        if depth and isinstance(value, dict):
            yield from _flat(value, key, depth - 1)


def _is_count(key: str, value: Any) -> bool:
    """`input` and `output` are also usual names for a prompt and a reply."""
    if key not in ("input", "output", "messageinput", "responseinput", "responseoutput"):
        return True
    digits = isinstance(value, str) and not any(map(str.isalpha, value)) and value[:1].isdigit()
    return digits or isinstance(value, int | Decimal)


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
    counts = {f: fields.count(f) if fields.layout[f] else None for f in TOKEN_FIELDS}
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
    for key in filter(_CACHE_COUNT.search, fields.values):
        value = fields.values[key]
        counted = isinstance(value, int | Decimal | str) and str(value).strip("0.,")[:1].isdigit()
        known = any(key in fields.layout[field] for field in TOKEN_FIELDS)
        if counted and not known and not _NOT_A_CLASS.search(key):
            raise BadInput(
                f"The log counts cached tokens under a name that is not known ({key}). Pass "
                f"--map cache_read={key} or --map cache_write={key}.",
                code="unknown_columns",
            )


def _top_level(fields: Fields) -> Json:
    return {"tool_usage": fields.values.get("toolusage"), "output": fields.values.get("output")}


def _camel(key: str) -> str:
    return re.sub(r"_(\w)", lambda found: found[1].upper(), key)
