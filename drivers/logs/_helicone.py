"""Helicone's requests, from its API or its export."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import Counts, api_of, provider_reading
from runtally.drivers.logs._reader import (
    Columns,
    Logged,
    Reader,
    decoded,
    dollars,
    error_status,
    first,
    first_text,
)
from runtally.drivers.usage import Json, dig, text

_NAMES = {
    "input": "prompt_tokens",
    "cache_read": "prompt_cache_read_tokens",
    "cache_write": "prompt_cache_write_tokens",
    "output": "completion_tokens",
    "reasoning": "reasoning_tokens",
    "total": "total_tokens",
}
_MODELS, _IDS = ("response_model", "model", "request_model"), ("response_id", "request_id")
_COUNTS = Counts(**_NAMES)


class Helicone(Reader):
    name = "Helicone's requests"
    time_field = "request_created_at"
    columns = Columns(
        ("request_created_at", "response_status"),
        tuple(_NAMES.values()),
        ("cost", "costUSD"),
        (
            *_MODELS,
            *_IDS,
            "provider",
            "cache_reference_id",
            "response_body",
            "request_properties",
            "properties",
        ),
    )

    @staticmethod
    def claims(row: Json) -> bool:
        return "request_created_at" in row and "response_status" in row

    def read(self, row: Json) -> Iterable[Logged]:
        if (text(row, "cache_reference_id") or "").strip("0-"):  # It answered by itself.
            return ()
        row = decoded(row, "response_body", "request_properties", "properties")
        model = first_text(row, *_MODELS)
        body, name = row.get("response_body"), first_text(row, *_IDS)
        if isinstance(body, dict) and (api := api_of(dig(body, "usage"))):
            reading = provider_reading(api, body, body["usage"], model)
            reading.response_id = text(body, "id") or name
        elif "prompt_tokens" in row:
            raw = {key: value for key, value in row.items() if key.endswith("_tokens")}
            counted = any(value not in (None, 0, "0") for value in raw.values())
            # It takes the cached tokens out of the prompt's count.
            reading = _COUNTS.reading(raw if counted else None, model, name, cache_apart=True)
        else:
            raise ValueError("it has no prompt_tokens")
        properties = first(row, "request_properties", "properties")
        pairs = properties.items() if isinstance(properties, dict) else ()
        status = error_status(row["response_status"])
        call = Logged(
            row["request_created_at"],
            reading,
            engine=None if row.get("provider") == "CUSTOM" else text(row, "provider"),
            failed=status is not None,
            status=status,
            cost=dollars(first(row, "costUSD", "cost")),
            labels={k.lower(): v for k, v in pairs if not k.lower().startswith("helicone-")},
        )
        return (call,)
