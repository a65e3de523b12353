"""What each API's messages say about usage. One function an API; whole bodies and stream events."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from runtally.drivers.usage._objects import (
    Json,
    anthropic_region,
    anthropic_tier,
    anthropic_usage,
    dig,
    gemini_usage,
    items,
    money,
    openai_usage,
    responses_searches,
    text,
)
from runtally.journal.events import Usage
from runtally.projections.providers import Api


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
    error_code: str | None = None  # the provider's word for it, which never quotes the request

    @property
    def pending(self) -> bool:
        """Whether the work goes on in the background, so that any usage is only a floor."""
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
        reading.reported_usd = money(raw.get("cost"))
        if raw.get("is_byok") is True:
            reading.upstream_usd = money(dig(raw, "cost_details", "upstream_inference_cost"))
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
        reading.reported_usd = money(raw.get("cost"))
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
