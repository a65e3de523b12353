"""The Vercel AI SDK's results, or a row with its `usage`, a model and a time."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import Counts, api_of, provider_reading
from runtally.drivers.logs._reader import Logged, Reader, first, first_text
from runtally.drivers.usage import Json, dig, items, text
from runtally.projections.providers import provider_named

_COUNTS = Counts(
    input="inputTokens promptTokens",
    cache_read="inputTokenDetails.cacheReadTokens cachedInputTokens",
    cache_write="inputTokenDetails.cacheWriteTokens cacheCreationInputTokens",
    output="outputTokens completionTokens",
    reasoning="outputTokenDetails.reasoningTokens reasoningTokens",
    total="totalTokens",
    free="inputTokenDetails.noCacheTokens outputTokenDetails.textTokens",
)
_OWN = {"inputTokenDetails", "outputTokenDetails", "cachedInputTokens", "reasoningTokens"}
_TIMES = ("timestamp", "ts", "createdAt", "created_at", "time", "date")


class AiSdk(Reader):
    name = "the AI SDK's results"

    @staticmethod
    def claims(row: Json) -> bool:
        usage = row.get("usage")
        if not isinstance(usage, dict) or {"inputTokens", "promptTokens"}.isdisjoint(usage):
            return False
        return not _OWN.isdisjoint(usage) or "providerMetadata" in row or "steps" in row

    def read(self, row: Json) -> Iterable[Logged]:
        """A result's own usage is only its last step's."""
        return [_call(step, row) for step in items(row, "steps")] or [_call(row, row)]


def _call(step: Json, row: Json) -> Logged:
    response, raw = step.get("response"), dict(step.get("usage") or {})
    model = text(response, "modelId") or text(step, "model", "modelId")
    model = model or text(row, "modelId") or text(row, "model") or text(row, "model", "modelId")
    own = raw.pop("raw", None) or dig(step, "providerMetadata", "anthropic", "usage")
    if isinstance(own, dict) and (api := api_of(own)):
        reading = provider_reading(api, {}, own, model)
    else:
        # Before version 6, Anthropic's counts came as they were: with the cache apart.
        apart = "claude" in (model or "") and "inputTokenDetails" not in raw
        said = dig(step, "providerMetadata", "anthropic")
        raw["cacheCreationInputTokens"] = dig(said, "cacheCreationInputTokens") or raw.get(
            "cacheCreationInputTokens"
        )
        raw["cachedInputTokens"] = raw.get("cachedInputTokens") or (
            dig(said, "cacheReadInputTokens")
            or dig(step, "providerMetadata", "openai", "cachedPromptTokens")
        )
        reading = _COUNTS.reading(raw if any(raw.values()) else None, model, cache_apart=apart)
    reading.response_id = text(response, "id") or first_text(step, "responseId", "id")
    named = text(step, "model", "provider") or text(row, "provider") or ""
    provider = provider_named(named) or provider_named(named.partition(".")[0])
    time = dig(response, "timestamp") or first(row, *_TIMES)
    return Logged(
        time, reading, provider.name if provider else None, key=None if step is row else step
    )
