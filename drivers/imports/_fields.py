"""A logged row's fields and token counts, found by their usual names in JSON or in a table."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from runtally.drivers import tables
from runtally.drivers.imports._json_rows import json_object
from runtally.drivers.imports._rows import ImportOptions, digest
from runtally.drivers.tables import column_key
from runtally.drivers.usage import (
    Json,
    count,
)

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
    "reasoning": (
        "reasoning_tokens thinking_tokens output_tokens_details.reasoning_tokens "
        "completion_tokens_details.reasoning_tokens output_token_details.reasoning"
    ),
    "total": "total_tokens tokens_total",
    "web_searches": "server_tool_use.web_search_requests web_search_requests web_searches",
}
FIELDS = (*_NAMES, *_TOKEN_NAMES)
# These only check the others.
CHECK_FIELDS = ("reasoning", "total")
TOKEN_FIELDS = tuple(field for field in _TOKEN_NAMES if field not in CHECK_FIELDS)
USAGE_FIELDS = ("usage", *TOKEN_FIELDS)
_INSIDE = ("", "message", "response")
_USAGES = tuple(outer + name for outer in _INSIDE for name in _NAMES["usage"].split())
_KEYS = {
    field: [column_key(outer + name) for name in names.split() for outer in outers]
    for table, outers in ((_NAMES, _INSIDE), (_TOKEN_NAMES, (*_USAGES, "tokens", *_INSIDE)))
    for field, names in table.items()
}
_MAX_DEPTH = 4


@lru_cache(maxsize=256)
def layout(keys: tuple[str, ...], names: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    """For each field, the keys that may hold it. A name given with --map is that field's alone."""
    mapped = {field: _mapped_key(column_key(name), keys) for field, name in names}
    free = set(keys) - set(mapped.values())
    usual = {field: [key for key in _KEYS[field] if key in free] for field in FIELDS}
    # A model beside the usage is the one that served, and any other is the one asked for.
    if outer := next((o for o in _INSIDE[1:] if any(k.startswith(o) for k in usual["usage"])), ""):
        usual["model"].sort(key=lambda key: not key.startswith(outer))
    return usual | {field: [key] if key in keys else [] for field, key in mapped.items()}


def _mapped_key(key: str, keys: tuple[str, ...]) -> str:
    """A name inside the usage object may be given without the way to it."""
    return next((outer + key for outer in ("", *_USAGES) if outer + key in keys), key)


class Fields:
    """A JSON object. Its methods raise ValueError for a value that cannot be what is asked for."""

    def __init__(self, values: Json, hints: ImportOptions) -> None:
        self.hints, self.whole = hints, values
        self.values = _flat(values, "", _MAX_DEPTH, {})
        self.layout = layout(tuple(self.values), tuple(hints.names.items()))

    def key(self, field: str) -> str | None:
        """Where this row has a value for the field."""
        for key in self.layout[field]:
            value = self.values[key]
            if value is not None and (field not in TOKEN_FIELDS or _is_count(key, value)):
                return key
        return None

    def has_usage(self) -> bool:
        return any(map(self.key, USAGE_FIELDS))

    def value(self, field: str) -> Any:
        return self.values[key] if (key := self.key(field)) else None

    def text(self, field: str) -> str | None:
        value = self.layout[field] and self.value(field)
        return value.strip() or None if isinstance(value, str) else None

    def count(self, field: str) -> int | None:
        key = self.key(field)
        try:
            return count(self.values, key) if key else None
        except ValueError:
            raise ValueError(f"{self.spelled(key or field)} is not a count") from None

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

    def labels(self) -> dict[str, str]:
        """Those that the user asked for: from this row's fields, and for every row."""
        found = {n: self.values.get(column_key(c)) for n, c in self.hints.label_columns.items()}
        mapped = {name: text for name, value in found.items() if (text := _label_text(value))}
        return {**mapped, **self.hints.labels}

    def spelled(self, key: str) -> str:
        """The key as the log writes it, with dots between the levels."""
        return next(
            (path for path in _paths(self.whole, _MAX_DEPTH) if column_key(path) == key), key
        )

    def around_usage(self) -> Json:
        """The object that holds the usage, which is the provider's response if that was logged."""
        key = self.key("usage") or ""
        outer = self.values.get(next((o for o in _INSIDE[1:] if key.startswith(o)), ""))
        return outer if isinstance(outer, dict) else self.whole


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
        return self._row.count(self.spelled(key)) if key else None

    def moment(self, key: str) -> datetime:
        found = self._row.moment(self.spelled(key))
        assert found is not None
        return found

    def spelled(self, key: str) -> str:
        header = self._row.table.header
        return header.names[header.places[key][0]]


def _flat(values: Json, outer: str, depth: int, into: Json) -> Json:
    for name, value in values.items():
        into[key := outer + column_key(name)] = value
        if depth and isinstance(value, dict):
            _flat(value, key, depth - 1, into)
    return into


def _paths(values: Json, depth: int) -> Iterator[str]:
    for name, value in values.items():
        yield name
        if depth and isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _paths(value, depth - 1))


def _label_text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise ValueError("a label's field holds a list or an object, and not text")
    return None if value is None else " ".join(str(value).split())


def _is_count(key: str, value: Any) -> bool:
    """`input` and `output` are also usual names for a prompt and a reply."""
    if key not in ("input", "output", "messageinput", "responseinput", "responseoutput"):
        return True
    digits = isinstance(value, str) and not any(map(str.isalpha, value)) and value[:1].isdigit()
    return digits or isinstance(value, int | Decimal)
