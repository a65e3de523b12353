"""Pydantic AI's messages, as `all_messages_json()` gives them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import Logged, Reader, dollars, first_text
from runtally.drivers.usage import Json, dig, money, text
from runtally.projections.providers import engine_at

# Its input holds the cache, and `details` repeats the provider's own counts, where it may not.
_COUNTS = Counts(
    input="input_tokens request_tokens",
    cache_read="cache_read_tokens details.cache_read_input_tokens details.cached_tokens",
    cache_write="cache_write_tokens details.cache_creation_input_tokens",
    cache_write_1h="cache_write_1h_tokens",
    output="output_tokens response_tokens",
    reasoning="output_reasoning_tokens details.reasoning_tokens details.thoughts_tokens",
    total="total_tokens",
    web_searches="web_searches details.web_search_requests",
    free=(
        "details.input_tokens details.output_tokens details.cached_content_tokens "
        "details.text_prompt_tokens details.text_candidates_tokens details.text_cache_tokens "
        "details.thinking_tokens details.prompt_cache_hit_tokens details.prompt_cache_miss_tokens"
    ),
)


class PydanticAi(Reader):
    name = "Pydantic AI's messages"

    @staticmethod
    def claims(row: Json) -> bool:
        return row.get("kind") in ("request", "response") and (
            "parts" in row or "model_name" in row
        )

    def read(self, row: Json) -> Iterable[Logged]:
        if row["kind"] == "request":
            return ()
        raw, name = row.get("usage"), first_text(row, "provider_response_id", "vendor_id")
        counted = dig(raw, "input_tokens") or dig(raw, "request_tokens")
        reading = _COUNTS.reading(raw if counted else None, text(row, "model_name"), name)
        reading.stop_reason = text(row, "finish_reason")
        reading.tier = text(row, "provider_details", "service_tier")
        reading.reported_usd = money(dig(row, "provider_details", "cost"))
        url = urlsplit(text(row, "provider_url") or "")
        engine = engine_at(url.hostname, url.path) or text(row, "provider_name")
        return (Logged(row.get("timestamp"), reading, engine, cost=dollars(dig(raw, "cost"))),)
