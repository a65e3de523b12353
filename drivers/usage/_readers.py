"""Reading usage from each API's messages: whole bodies, stream events and usage objects.

Each `*_usage` function turns a provider's object into token counts that do not overlap. It raises
ValueError for an object that holds no usage or an impossible count.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from runtally.journal.events import Usage
from runtally.projections.providers import Api

Json = dict[str, Any]
MAX_COUNT = 10**15
# These keep an event within the journal's limits, whatever a provider sends.
MAX_NAME_CHARS = 256
MAX_PASSES = 200
MAX_RAW_USAGE_BYTES = 64 << 10
MAX_RAW_USAGE_DEPTH = 8


@dataclass
class Reading:
    """All that a response has said so far, apart from its content."""

    usage: tuple[Usage, ...] = ()
    raw_usage: dict[str, Any] = field(default_factory=dict)
    closed: bool = False  # the closing usage or event arrived
    done: bool = False  # and nothing can follow it
    model: str | None = None
    response_id: str | None = None
    tier: str | None = None
    region: str | None = None
    reported_usd: Decimal | None = None
    upstream_usd: Decimal | None = None
    stop_reason: str | None = None
    stop_category: str | None = None
    error: str | None = None
    error_code: str | None = None  # the provider's code, which never quotes the request

    @property
    def pending(self) -> bool:
        """Whether the work goes on in the background, so that any usage is only a lower bound."""
        return self.stop_reason in ("queued", "in_progress")

    def identify(self, model: str | None, response_id: str | None, tier: str | None = None) -> None:
        self.model, self.tier = model or self.model, tier or self.tier
        self.response_id = response_id or self.response_id


def _messages(reading: Reading, event: Json) -> None:
    kind = event.get("type")
    message = dig(event, "message") if kind == "message_start" else event
    if kind in ("message", "message_start"):
        reading.identify(text(message, "model"), text(message, "id"))
    stop = dig(event, "delta") if kind == "message_delta" else message
    reading.stop_reason = text(stop, "stop_reason") or reading.stop_reason
    reading.stop_category = text(stop, "stop_details", "category") or reading.stop_category
    if kind == "message_stop":
        reading.closed = reading.done = True
    if isinstance(raw := dig(message, "usage"), dict):
        # Running totals: each field replaces the last, and one that is left out still stands.
        raw = reading.raw_usage | {key: value for key, value in raw.items() if value is not None}
        reading.raw_usage = raw
        reading.tier, reading.region = anthropic_tier(raw), anthropic_region(raw)
        reading.usage = anthropic_usage(raw, reading.model)


def _chat_completions(reading: Reading, event: Json) -> None:
    reading.identify(text(event, "model"), text(event, "id"), text(event, "service_tier"))
    choices = items(event, "choices")
    for choice in choices:
        reading.stop_reason = text(choice, "finish_reason") or reading.stop_reason
    if isinstance(raw := event.get("usage"), dict):
        reading.raw_usage = raw
        reading.reported_usd, reading.upstream_usd = stated_charges(raw)
        reading.usage = openai_usage(raw, reading.model)
        reading.closed |= bool(reading.stop_reason) and not choices


def _responses(reading: Reading, event: Json) -> None:
    streamed = str(event.get("type")).startswith("response.")
    response = event.get("response") if streamed else event
    if not isinstance(response, dict):
        return
    reading.identify(text(response, "model"), text(response, "id"), text(response, "service_tier"))
    reading.stop_reason = text(response, "status") or reading.stop_reason
    reading.error = text(response, "error", "message") or reading.error
    reading.closed |= reading.stop_reason in ("completed", "incomplete", "failed", "cancelled")
    reading.done = reading.closed
    if isinstance(raw := response.get("usage"), dict):
        reading.raw_usage = raw
        reading.reported_usd, _ = stated_charges(raw)
        reading.usage = openai_usage(raw, reading.model, responses_searches(response))


def _generate_content(reading: Reading, event: Json) -> None:
    raw = event.get("usageMetadata")
    reading.identify(
        text(event, "modelVersion"), text(event, "responseId"), text(raw, "serviceTier")
    )
    for candidate in items(event, "candidates"):
        reading.stop_reason = text(candidate, "finishReason") or reading.stop_reason
    reading.stop_reason = text(event, "promptFeedback", "blockReason") or reading.stop_reason
    reading.closed |= bool(reading.stop_reason)
    if isinstance(raw, dict) and "promptTokenCount" in raw:
        reading.raw_usage = raw
        reading.usage = gemini_usage(raw, reading.model)


READERS: dict[Api, Callable[[Reading, Json], None]] = {
    "messages": _messages,
    "chat_completions": _chat_completions,
    "responses": _responses,
    "generate_content": _generate_content,
}


def anthropic_usage(raw: Json, model: str | None) -> tuple[Usage, ...]:
    """Where there are iterations they are the bill, and the top level is only a part of it."""
    iterations = raw.get("iterations")
    passes = iterations if isinstance(iterations, list) and iterations else [raw]
    if len(passes) > MAX_PASSES:
        raise ValueError("there are too many iterations")
    searches = count(raw, "server_tool_use", "web_search_requests") or 0
    thinking = count(raw, "output_tokens_details", "thinking_tokens")
    first, *later = (_anthropic_pass(each, model) for each in passes)
    return (replace(first, web_searches=searches, reasoning=thinking), *later)


def _anthropic_pass(raw: Json, model: str | None) -> Usage:
    for_5m = count(raw, "cache_creation", "ephemeral_5m_input_tokens") or 0
    for_1h = count(raw, "cache_creation", "ephemeral_1h_input_tokens") or 0
    written = count(raw, "cache_creation_input_tokens")
    written = for_5m + for_1h if written is None else written
    return Usage(
        model=short(text(raw, "model") or model),
        input=_required(raw, "input_tokens"),
        cache_read=count(raw, "cache_read_input_tokens") or 0,
        cache_write=written,
        cache_write_1h=min(for_1h, written),
        output=_required(raw, "output_tokens"),
    )


def openai_usage(raw: Json, model: str | None, web_searches: int = 0) -> tuple[Usage, ...]:
    """Chat Completions, Responses and embeddings. Their input includes the cache."""
    sent, got = ("prompt", "completion") if "prompt_tokens" in raw else ("input", "output")
    whole = _required(raw, f"{sent}_tokens")
    read = count(raw, f"{sent}_tokens_details", "cached_tokens") or 0
    written = count(raw, f"{sent}_tokens_details", "cache_write_tokens") or 0
    if read + written > whole:
        raise ValueError("more tokens are cached than were sent")
    output, total = count(raw, f"{got}_tokens"), count(raw, "total_tokens")
    if output is None and total is None:
        raise ValueError(f"{got}_tokens is missing")
    # Gemini's compatible endpoint bills thinking, but shows it only in the total.
    hidden = max((total or 0) - whole - (output or 0), 0)
    reasoning = count(raw, f"{got}_tokens_details", "reasoning_tokens")
    usage = Usage(
        model=short(model),
        input=whole - read - written,
        cache_read=read,
        cache_write=written,
        output=(output or 0) + hidden,
        reasoning=hidden or reasoning,
        audio=sum(
            count(raw, f"{side}_tokens_details", "audio_tokens") or 0 for side in (sent, got)
        ),
        web_searches=web_searches,
    )
    return (usage,)


def gemini_usage(raw: Json, model: str | None) -> tuple[Usage, ...]:
    prompt, read = _required(raw, "promptTokenCount"), count(raw, "cachedContentTokenCount") or 0
    if read > prompt:
        raise ValueError("more tokens are cached than were sent")
    thoughts = count(raw, "thoughtsTokenCount")
    details = [*items(raw, "promptTokensDetails"), *items(raw, "candidatesTokensDetails")]
    usage = Usage(
        model=short(model),
        input=prompt - read + (count(raw, "toolUsePromptTokenCount") or 0),
        cache_read=read,
        cache_write=0,
        output=(count(raw, "candidatesTokenCount") or 0) + (thoughts or 0),
        reasoning=thoughts,
        audio=sum(count(d, "tokenCount") or 0 for d in details if d.get("modality") == "AUDIO"),
    )
    return (usage,)


def stated_charges(raw: Json | None) -> tuple[Decimal | None, Decimal | None]:
    """What a usage object says that its sender charges, and that the vendor behind it charges.

    The second applies only when the caller's own key for that vendor was used ("BYOK").
    """
    upstream = dig(raw, "cost_details", "upstream_inference_cost")
    return money(dig(raw, "cost")), money(upstream) if dig(raw, "is_byok") is True else None


def anthropic_tier(raw: Json) -> str | None:
    return "fast" if raw.get("speed") == "fast" else text(raw, "service_tier")


def anthropic_region(raw: Json) -> str | None:
    region = text(raw, "inference_geo")
    return None if region in ("global", "not_available") else region


def responses_searches(response: Json) -> int:
    stated = count(response, "tool_usage", "web_search", "num_requests")
    calls = (item for item in items(response, "output") if item.get("type") == "web_search_call")
    searches = sum(text(call, "action", "type") in ("search", None) for call in calls)
    return searches if stated is None else stated


def storable(raw: Json | None) -> dict[str, Any] | None:
    """The provider's own object, if an event can hold it."""
    try:
        if raw and _is_plain(raw, MAX_RAW_USAGE_DEPTH):
            return dict(raw) if len(msgspec.json.encode(raw)) <= MAX_RAW_USAGE_BYTES else None
    except ValueError:  # half of a surrogate pair
        pass
    return None


def _is_plain(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        inside = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(each, depth - 1) for each in inside)
    return not isinstance(value, int | Decimal) or -MAX_COUNT < value < MAX_COUNT


def money(value: Any) -> Decimal | None:
    if type(value) not in (int, Decimal):
        return None
    return Decimal(value) if -40 < Decimal(value).adjusted() < 9 else None


def short(name: str | None) -> str | None:
    """A name of bounded length, with no half of a surrogate pair."""
    return name[:MAX_NAME_CHARS].encode(errors="replace").decode() if name else None


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *path: str) -> str | None:
    found = dig(value, *path)
    return found if isinstance(found, str) and found else None


def items(value: Any, *path: str) -> list[Json]:
    found = dig(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def count(raw: Any, *path: str) -> int | None:
    found = dig(raw, *path)
    if found is None:
        return None
    if type(found) is int and 0 <= found < MAX_COUNT:
        return found
    if isinstance(found, str) and found.isdecimal():
        found = Decimal(found)
    if isinstance(found, bool | str | list | dict) or not 0 <= found < MAX_COUNT or found % 1:
        raise ValueError(f"{path[-1]} is not a count")
    return int(found)


def _required(raw: Json, key: str) -> int:
    found = count(raw, key)
    if found is None:
        raise ValueError(f"{key} is missing")
    return found
