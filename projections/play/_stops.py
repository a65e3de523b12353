"""The two ways in which a model's reply stops early, in each provider's words."""

from typing import Literal

EarlyStop = Literal["refusal", "ceiling"]

_REFUSALS = ("refusal", "content_filter", "safety", "prohibited_content", "guardrail_intervened")
_CEILINGS = ("max_tokens", "max_output_tokens", "length", "model_context_window_exceeded")


def early_stop(stop_reason: str | None) -> EarlyStop | None:
    word = (stop_reason or "").partition(":")[0].lower()  # Gemini adds the filter's name.
    return "refusal" if word in _REFUSALS else "ceiling" if word in _CEILINGS else None
