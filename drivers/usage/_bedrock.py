"""Usage in Amazon Bedrock's Converse and InvokeModel. The input count leaves out the cache."""

from collections.abc import Mapping

from runtally.drivers.usage._anthropic import refused
from runtally.drivers.usage._json import (
    Json,
    count,
    dig,
    items,
    required,
    short,
    text,
    unknown_fields,
)
from runtally.drivers.usage._reading import Reading, checked
from runtally.journal.events import Usage

_KNOWN = {
    *("inputTokens", "outputTokens", "totalTokens", "cacheDetails.ttl", "cacheDetails.inputTokens"),
    *(f"cache{way}Input{name}" for way in ("Read", "Write") for name in ("Tokens", "TokenCount")),
}
_LIFETIMES = ("5m", "1h")
_HEADERS = {
    "inputTokens": "x-amzn-bedrock-input-token-count",
    "outputTokens": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokens": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokens": "x-amzn-bedrock-cache-write-input-token-count",
}


def read_converse(reading: Reading, event: Json) -> None:
    reading.stop_reason = text(event, "stopReason") or reading.stop_reason
    latency = text(event, "performanceConfig", "latency")
    tier = latency if latency not in (None, "standard") else text(event, "serviceTier", "type")
    reading.identify(text(event, "trace", "promptRouter", "invokedModelId"), None, tier)
    for block in items(event, "output", "message", "content") or [dig(event, "start")]:
        if text(block, "toolUse", "type") == "server_tool_use":
            reading.tools[text(block, "toolUse", "name") or "server_tools"] += 1
    if dig(event, "trace", "guardrail"):
        reading.tools["guardrails"] = 1
    if isinstance(raw := event.get("usage"), dict) and "inputTokens" in raw:
        _read_usage(reading, raw)
    elif isinstance(metrics := event.get("amazon-bedrock-invocationMetrics"), dict):
        counts = ((key, n) for key, n in metrics.items() if not key.endswith("Latency"))
        _read_usage(reading, {key.replace("TokenCount", "Tokens"): n for key, n in counts})


def usage_in_headers(headers: Mapping[str, str]) -> Json | None:
    """InvokeModel answers in each model's own shape, and counts the tokens in its headers."""
    counts = {key: headers[name] for key, name in _HEADERS.items() if name in headers}
    return {"usage": {"outputTokens": 0} | counts} if "inputTokens" in counts else None


def _read_usage(reading: Reading, raw: Json) -> None:
    read, written = (
        count(raw, f"cache{way}InputTokens") or count(raw, f"cache{way}InputTokenCount") or 0
        for way in ("Read", "Write")
    )
    kept = {
        text(each, "ttl"): count(each, "inputTokens") or 0 for each in items(raw, "cacheDetails")
    }
    usage = Usage(
        model=short(reading.model),
        input=required(raw, "inputTokens"),
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(kept.get("1h", 0), written),
        output=required(raw, "outputTokens"),
    )
    if reading.stop_reason == "refusal" and not usage.output:
        usage = refused(usage, {}, "")
    unknown = [*unknown_fields(raw, _KNOWN), *(f"ttl {t}" for t in kept if t not in _LIFETIMES)]
    reading.take(raw, checked(usage, reading.tools, unknown, count(raw, "totalTokens")))
    reading.closed = True
