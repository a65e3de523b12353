"""Usage in OpenAI's Chat Completions, Responses and embeddings, and in the APIs that copy them.

Their input count includes the cache.
"""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from runtally.drivers.usage._json import (
    Json,
    count,
    dig,
    items,
    money,
    required,
    short,
    text,
    unknown_fields,
)
from runtally.drivers.usage._reading import Reading, checked, nested
from runtally.journal.events import Usage
from runtally.projections.costs import MISCOUNTED

TICKS_IN_A_DOLLAR = 10**10
_MEDIA = ("audio", "image", "video")
_SENT_DETAILS = (
    "cached_tokens cache_write_tokens cache_creation_tokens text_tokens audio_tokens image_tokens "
    "video_tokens cache_write_tokens_details.ttl_30m_tokens "
    "cache_write_tokens_details.ttl_12h_tokens "
    "cache_creation_token_details.ephemeral_5m_input_tokens "
    "cache_creation_token_details.ephemeral_1h_input_tokens"
)
_GOT_DETAILS = (
    "reasoning_tokens text_tokens audio_tokens image_tokens accepted_prediction_tokens "
    "rejected_prediction_tokens"
)
# Where Mistral, DeepSeek, Moonshot and LiteLLM put the tokens that were read from the cache.
_CACHED = (
    "num_cached_tokens",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    "cache_read_input_tokens",
)
# Counts of tools at OpenRouter, xAI and Perplexity, which state what they charge for them.
_TOOL_COUNTS = {
    *("num_sources_used", "num_server_side_tools_used", "num_search_queries", "citation_tokens"),
    *nested("server_tool_use_details", "web_search_requests tool_calls_executed"),
    *nested("server_side_tool_usage_details", "web_search_calls x_search_calls mcp_calls"),
    *nested("server_side_tool_usage_details", "code_interpreter_calls file_search_calls"),
    *nested("server_side_tool_usage_details", "document_search_calls"),
}
_KNOWN_TO_BOTH = {
    *_CACHED,
    *("total_tokens", "reasoning_tokens", "prompt_cache_miss_tokens"),
    *("cache_creation_input_tokens", "search_context_size"),
    *("queue_time", "prompt_time", "completion_time", "total_time"),
    *("is_byok", "cost_in_usd_ticks", "server_tool_use_details.tool_calls_requested"),
    *nested("cost", "total_cost input_tokens_cost output_tokens_cost request_cost"),
    *(
        f"cost_details.upstream_inference{part}_cost"
        for part in ("", "_prompt", "_completions", "_input", "_output")
    ),
}
_SIDES = {"prompt": "completion", "input": "output"}
_KNOWN = {
    sent: _KNOWN_TO_BOTH
    | {f"{sent}_tokens", f"{got}_tokens"}
    | nested(f"{sent}_tokens_details", _SENT_DETAILS)
    | nested(f"{got}_tokens_details", _GOT_DETAILS)
    for sent, got in _SIDES.items()
}
# Items that cost only their tokens. Any other is counted as the use of a tool.
_FREE_ITEMS = (
    *("message", "reasoning", "compaction", "function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "apply_patch_call", "mcp_", "tool_search_", "additional_tools"),
    *("configuration_update", "current_time_reminder", "web_search_call"),
)


def read_chat(reading: Reading, event: Json) -> None:
    reading.identify(text(event, "model"), text(event, "id"), text(event, "service_tier"))
    choices = items(event, "choices")
    for choice in choices:
        reading.stop_reason = text(choice, "finish_reason") or reading.stop_reason
        said = choice.get("message") or choice.get("delta")
        if dig(said, "annotations") or dig(said, "executed_tools"):
            reading.tools["server_tools"] = 1
    raw = (
        event.get("usage") or dig(event, "x_groq", "usage") or dig(next(iter(choices), 0), "usage")
    )
    if isinstance(raw, dict):
        if "data" in event and raw.keys() == {"total_tokens"}:  # embeddings at Voyage
            raw = raw | {"prompt_tokens": raw["total_tokens"]}
        _read_usage(reading, raw)
        reading.closed |= bool(reading.stop_reason) and not choices


def read_responses(reading: Reading, event: Json) -> None:
    streamed = str(event.get("type")).startswith("response.")
    response = event.get("response") if streamed else event
    if not isinstance(response, dict):
        return
    reading.identify(text(response, "model"), text(response, "id"), text(response, "service_tier"))
    status = text(response, "status")
    parts = (part for item in items(response, "output") for part in items(item, "content"))
    refused = status == "completed" and any(part.get("type") == "refusal" for part in parts)
    why = "refusal" if refused else text(response, "incomplete_details", "reason")
    reading.stop_reason = why or status or reading.stop_reason
    reading.error = text(response, "error", "message") or reading.error
    reading.closed |= status in ("completed", "incomplete", "failed", "cancelled")
    reading.done = reading.closed
    if isinstance(raw := response.get("usage"), dict):
        reading.tools = _tools_in(response, reading.model or "")
        tool_usage = {"tool_usage": response.get("tool_usage")}
        _read_usage(
            reading, raw, unknown_fields(tool_usage, {"tool_usage.web_search.num_requests"})
        )


def _tools_in(response: Json, model: str) -> Counter[str]:
    tools = Counter[str]()
    for item in items(response, "output"):
        kind = text(item, "type") or "message"
        local = kind == "shell_call" and text(item, "environment", "type") in (None, "local")
        if kind == "web_search_call":
            tools["web_searches"] += text(item, "action", "type") in ("search", None)
        elif not (local or kind.startswith(_FREE_ITEMS) or kind.endswith("_output")):
            tools[
                "file_searches" if kind == "file_search_call" else kind.removesuffix("_call")
            ] += 1
    if (stated := count(response, "tool_usage", "web_search", "num_requests")) is not None:
        tools["web_searches"] = stated
    offered = (text(tool, "type") or "" for tool in items(response, "tools"))
    if model.startswith("gpt-4") and any(k.startswith("web_search_preview") for k in offered):
        tools["web_search_preview"] = tools["web_searches"]  # It costs more on these models.
    return tools


def _read_usage(reading: Reading, raw: Json, unknown_beside: Iterable[str] = ()) -> None:
    reported, upstream = _stated_charges(raw)
    if reported or reading.reported_usd is None:
        reading.reported_usd, reading.upstream_usd = reported, upstream
    reading.tier = text(raw, "service_tier") or reading.tier
    sent = "prompt" if "prompt_tokens" in raw else "input"
    usage, parts = _tokens(raw, sent, reading)
    tools = {name: n for name, n in reading.tools.items() if name != "web_searches"}
    unknown = [*unknown_beside, *unknown_fields(raw, _KNOWN[sent])]
    if not _TOOL_COUNTS.isdisjoint(unknown):
        tools["server_tools"] = 1
    caveats = [MISCOUNTED] if (usage.reasoning or 0) > usage.output else []
    if raw.get("is_byok") is True:
        caveats.append("it used your own key at another vendor, who bills for it too")
    unknown = [name for name in unknown if name not in _TOOL_COUNTS]
    reading.take(raw, checked(usage, parts | tools, unknown, count(raw, "total_tokens"), caveats))


def _tokens(raw: Json, sent: str, reading: Reading) -> tuple[Usage, dict[str, int]]:
    got = _SIDES[sent]
    sent_in, got_in = raw.get(f"{sent}_tokens_details"), raw.get(f"{got}_tokens_details")
    whole = required(raw, f"{sent}_tokens")
    read = max(count(sent_in, "cached_tokens") or 0, *(count(raw, key) or 0 for key in _CACHED))
    written = count(sent_in, "cache_write_tokens") or count(sent_in, "cache_creation_tokens")
    written = written or count(raw, "cache_creation_input_tokens") or 0
    if read + written > whole:
        raise ValueError("more tokens are cached than were sent")
    output, total = count(raw, f"{got}_tokens"), count(raw, "total_tokens")
    if output is None and total is None:
        raise ValueError(f"{got}_tokens is missing")
    output, uncached = output or 0, whole - read - written
    reasoning = count(got_in, "reasoning_tokens") or count(raw, "reasoning_tokens")
    # xAI counts reasoning beside the output, and Gemini shows its thinking only in the total.
    beside = (total or 0) - whole - output
    if beside > 0 and (beside == reasoning or "gemini" in (reading.model or "")):
        output, reasoning = output + beside, beside
    long = count(sent_in, "cache_write_tokens_details", "ttl_12h_tokens") or 0
    for_an_hour = count(sent_in, "cache_creation_token_details", "ephemeral_1h_input_tokens") or 0
    parts = {"cache_write_12h": min(long, written)}
    for medium in _MEDIA:
        parts[f"input_{medium}"] = min(count(sent_in, f"{medium}_tokens") or 0, uncached)
        parts[f"output_{medium}"] = min(count(got_in, f"{medium}_tokens") or 0, output)
    cached_audio = (count(sent_in, "audio_tokens") or 0) - parts["input_audio"]
    parts["cache_read_audio"] = min(cached_audio, read)
    usage = Usage(
        model=short(reading.model),
        input=uncached,
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(for_an_hour, written),
        output=output,
        reasoning=count(got_in, "reasoning_tokens") if reasoning is None else reasoning,
        audio=sum(n for part, n in parts.items() if part.endswith("audio")),
        web_searches=reading.tools["web_searches"],
    )
    return usage, parts


def _stated_charges(raw: Json) -> tuple[Decimal | None, Decimal | None]:
    """What a usage object says that its sender charges, and that the vendor behind it charges.

    The second applies only when the caller's own key for that vendor was used ("BYOK").
    """
    if (ticks := count(raw, "cost_in_usd_ticks")) is not None:
        return Decimal(ticks) / TICKS_IN_A_DOLLAR, None
    upstream = dig(raw, "cost_details", "upstream_inference_cost")
    charge = dig(raw, "cost", "total_cost") or raw.get("cost")
    return money(charge), money(upstream) if raw.get("is_byok") is True else None
