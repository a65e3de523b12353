"""LiteLLM: its standard logging payloads, and its proxy's spend logs."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from runtally.drivers.logs._counts import api_of, provider_reading
from runtally.drivers.logs._reader import (
    Columns,
    Logged,
    Reader,
    decoded,
    dollars,
    error_status,
    first,
    first_text,
    tag_labels,
)
from runtally.drivers.usage import Json, dig, text

_COLUMNS = ("prompt_tokens", "completion_tokens", "total_tokens")
_OTHERS = (
    "request_id",
    "model",
    "custom_llm_provider",
    "cache_hit",
    "status",
    "metadata",
    "response",
    "request_tags",
)
_OWNERS = {
    "team": ("user_api_key_team_alias", "team_alias", "team_id", "user_api_key_team_id"),
    "key": ("user_api_key_alias", "key_alias"),
    "project": ("user_api_key_project_alias", "user_api_key_project_id"),
    "organization": ("user_api_key_org_alias", "organization_id", "user_api_key_org_id"),
}


class LiteLlm(Reader):
    name = "LiteLLM's log"
    time_field = "startTime"
    columns = Columns(
        ("call_type", "spend", "startTime"),
        _COLUMNS,
        ("spend",),
        (*_OTHERS, *chain(*_OWNERS.values())),
    )
    old_maps = ({}, {"time": "startTime"})

    @staticmethod
    def claims(row: Json) -> bool:
        return "call_type" in row and ("response_cost" in row or "spend" in row)

    def read(self, row: Json) -> Iterable[Logged]:
        if str(row.get("cache_hit")).lower() == "true":  # It answered by itself.
            return ()
        row = decoded(row, "metadata", "response", "request_tags", "error_information")
        if (text(row, "metadata") or "").startswith("{"):  # It may hold the cache's counts.
            raise ValueError("its metadata is not whole JSON")
        meta, response = _object(row.get("metadata")), _object(row.get("response"))
        failed = "failure" in (row.get("status"), meta.get("status"))
        raw = _object(meta.get("usage_object")) or _object(response.get("usage"))
        if not raw and (row.get("prompt_tokens") or row.get("completion_tokens")):
            raw = {name: row.get(name) for name in _COLUMNS}
            raw |= _object(meta.get("additional_usage_values"))
        elif not (raw or failed or "prompt_tokens" in row):
            raise ValueError("it has no prompt_tokens")
        api, model = api_of(raw) or "chat_completions", text(row, "model")
        reading = provider_reading(api, response, raw or None, model)
        reading.model, reading.response_id = model, _own_id(first_text(row, "id", "request_id"))
        reading.reported_usd = None  # LiteLLM puts its estimate where OpenRouter puts its charge.
        error = first(row, "error_information") or meta.get("error_information")
        owners = {label: first(row | meta, *names) for label, names in _OWNERS.items()}
        tags = {k: v for k, v in tag_labels(row.get("request_tags")).items() if k != "User-Agent"}
        call = Logged(
            row.get("startTime"),
            reading,
            engine=text(row, "custom_llm_provider"),
            failed=failed,
            status=error_status(dig(error, "error_code")),
            cost=dollars(first(row, "response_cost", "spend")),
            labels={name: value for name, value in owners.items() if value} | tags,
        )
        return (call,)


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _own_id(name: str | None) -> str | None:
    """LiteLLM wraps the id of an OpenAI response in one of its own."""
    with suppress(ValueError):
        if name and name.startswith("resp_"):
            found = re.search(r"^litellm:.*response_id:(.+)", b64decode(name[5:]).decode())
            return found[1] if found else name
    return name
