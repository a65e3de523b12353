"""Why an attempt gave no answer, how long to wait before the next, and what to tell the user."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from runtally.drivers.models._endpoint import Endpoint
from runtally.journal import RuntallyError
from runtally.projections.costs import Dispatch
from runtally.projections.play import early_stop

# Attempts that may each be billed. One that a busy provider turns away does not count.
MAX_ATTEMPTS = 4
FIRST_PAUSE_S, LONGEST_BACKOFF_S = 0.5, 16.0
PATIENCE_S = 45.0
MAX_PAUSE_S = 120.0
CONTEXT_FULL = "model_context_window_exceeded"

Cause = Literal[
    "refusal",
    "ceiling",  # the reply was cut at the most tokens that it may have
    "unusable",
    "no_credit",
    "bad_key",
    "too_long",
    "busy",
    "wants_responses",
    "no_pictures",
    "bad_effort",
    "bad_ceiling",  # the model cannot give a reply as long as the ceiling
    "bad_request",
    "passing",  # the same request may work the next time
    "final",
]

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance|funds)|credit[_ ]balance|billing_(error|hard_limit)"
    r"|have any credits|all available credits|specified (workspace )?api usage limits"
)
_REFUSAL_CODE = re.compile(r"invalid_prompt|content_filter|\w+_policy(_violation)?")
_TOO_LONG = re.compile(
    r"context[_ ](length|window|size)|prompt is too long|request[_ ]too[_ ]large"
    r"|input token count.*exceeds|too many images|number of images|at most [1-9]\d* image"
)
_PICTURES = re.compile(r"image|\bvision|multimodal")
_CEILING = re.compile(
    r"max_?(completion_|output_?)?tokens.*(too large|maximum|at most|less than|range)"
)
_ADVICE: dict[Cause, str] = {
    "bad_effort": "try another --effort, or leave it out",
    "bad_ceiling": "lower --max-output-tokens or --effort, or try another model",
    "too_long": "use a model with a larger context, or lower --max-output-tokens",
    "busy": "try later",
    "passing": "try later",
}


class ProviderFailed(RuntallyError):
    code = "provider_failed"


class PromptTooLong(ProviderFailed):
    """A shorter conversation may still be answered."""


def cause_of(dispatch: Dispatch, code: str | None, headers: Mapping[str, str]) -> Cause:
    """`code` is the provider's own for the error."""
    ended, should_retry = dispatch.ended, headers.get("x-should-retry")
    status, said = ended.status or 0, f"{code or ''} {ended.error or ''}".lower()
    if stop := early_stop(ended.stop_reason):
        return "too_long" if ended.stop_reason == CONTEXT_FULL else stop
    if ended.outcome == "discarded" or code == "tool_use_failed":  # Groq checks a call itself.
        return "unusable"
    if _REFUSAL_CODE.fullmatch(code or ""):
        return "refusal"
    # Gemini has the same words as OpenAI for a rate limit, but sends them only with a 429.
    if status == 402 or says_no_credit(said) or (status == 200 and "current quota" in said):
        return "no_credit"
    if status == 413 or _TOO_LONG.search(said):
        return "too_long"
    if status in (429, 503, 529) or "overloaded" in said or code == "rate_limit_exceeded":
        return "final" if should_retry == "false" else "busy"
    if should_retry == "true" and status < 500:
        return "passing"
    if status in (401, 403) or "api key" in said:
        return "bad_key"
    if status in (400, 404) and "/responses" in said and "chat/completions" in said:
        return "wants_responses"
    if status in (400, 404, 415, 422, 500) and _PICTURES.search(said):
        return "no_pictures"
    if status in (400, 422) and _CEILING.search(said):
        return "bad_ceiling"
    if status in (400, 422):
        return "bad_effort" if "effort" in said else "bad_request"
    final = should_retry == "false" or (300 <= status < 500 and status not in (408, 409))
    return "final" if final else "passing"


def says_no_credit(words: str) -> bool:
    return bool(_NO_CREDIT.search(words.lower()))


@dataclass
class Backoff:
    pauses: int = 0
    waited_s: float = 0

    def pause_s(self, headers: Mapping[str, str]) -> float | None:
        """None when it is time to give up."""
        asked, own = _retry_after_s(headers), min(FIRST_PAUSE_S * 2**self.pauses, LONGEST_BACKOFF_S)
        persistent = self.pauses >= MAX_ATTEMPTS - 1
        # A server that keeps asking for a short wait is given more room than it asks for.
        pause_s = own if asked is None else max(asked, own if persistent else 0)
        if pause_s > MAX_PAUSE_S or (persistent and self.waited_s >= PATIENCE_S):
            return None
        self.pauses, self.waited_s = self.pauses + 1, self.waited_s + pause_s
        return pause_s


def failure(endpoint: Endpoint, last: Dispatch, cause: Cause) -> ProviderFailed:
    host, model, said = endpoint.host, endpoint.model, f"({last.trouble})"
    ended, provider = last.ended, endpoint.provider
    if cause == "refusal":
        why = (ended.error or ended.stop_category) if ended.stop_reason else last.trouble
        words = f"{model} refused to answer" + (f" ({why.rstrip('.')})" if why else "")
        advice = "so nothing in that reply was used; try another model or --brief"
        return ProviderFailed(f"{words}, {advice}.", code="model_refused")
    if cause == "ceiling":
        why = ended.error or "the reply was cut at its ceiling"
        advice = "raise --max-output-tokens, or lower --effort"
        return ProviderFailed(f"{model} gave no answer: {why}; {advice}.", code="reply_cut")
    if cause == "no_credit":
        words = f"The account at {host} has no credit left {said}. Trying again will not help"
        return ProviderFailed(f"{words}: add credit, or raise its limit.", code="no_credit")
    if cause == "bad_key":
        key = (
            f"{provider.key_variable}, or sign in again"
            if provider.is_agent
            else provider.key_variable
        )
        return ProviderFailed(f"{host} refused the key {said}; check {key}.", code="bad_key")
    if cause == "unusable":
        advice = "try another model" + (", or --no-tools" if endpoint.tools else "")
        if ended.outcome == "discarded" and not ended.usage:  # It may be no model server at all.
            advice = f"check the base URL, {advice}"
        return ProviderFailed(f"{model} gave no usable answer {said}; {advice}.")
    if ended.outcome == "unsent":
        return ProviderFailed(f"Cannot reach {host} {said}; check the base URL.")
    advice = _ADVICE.get(cause, "")
    if 300 <= (ended.status or 0) < 400 or ended.status in (404, 405):
        advice = "check the model's name and the base URL"
    words = f"The call to {host} failed {said}" + (f"; {advice}." if advice else ".")
    return PromptTooLong(words) if cause == "too_long" else ProviderFailed(words)


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (value := headers.get(name, "").strip()).replace(".", "", 1).isdecimal():
            return float(value) / per_second
    try:
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
