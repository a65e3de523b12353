"""Usage in Anthropic's Messages API. Its input count leaves out the cache."""

from msgspec.structs import replace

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
from runtally.drivers.usage._reading import Reading, checked, nested
from runtally.journal.events import Usage
from runtally.projections.costs import MISCOUNTED
from runtally.projections.providers import ANYWHERE, model_name, terms_of

MAX_PASSES = 200
_SENT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_PASS = {
    *_SENT,
    "output_tokens",
    "output_tokens_details.thinking_tokens",
    *nested("cache_creation", "ephemeral_5m_input_tokens ephemeral_1h_input_tokens"),
}
_KNOWN = {
    *_PASS,
    *("speed", "inference_geo", "total_tokens"),
    *nested("iterations", " ".join(("type", "model", *_PASS))),
    *nested("server_tool_use", "web_search_requests web_fetch_requests tool_search_requests"),
    *nested("fallback_credit.status", "type reason remove_to_redeem"),
}
# The usage covers what these cost.
_COUNTED_TOOLS = ("advisor", "web_search", "web_fetch", "tool_search_tool")


def read_messages(reading: Reading, event: Json) -> None:
    kind = event.get("type")
    message = dig(event, "message") if kind == "message_start" else event
    if kind in ("message", "message_start"):
        reading.identify(text(message, "model"), text(message, "id"))
    for block in items(message, "content") or [dig(event, "content_block")]:
        _read_block(reading, block)
    stop = dig(event, "delta") if kind == "message_delta" else message
    reading.stop_reason = text(stop, "stop_reason") or reading.stop_reason
    reading.stop_category = text(stop, "stop_details", "category") or reading.stop_category
    if text(stop, "stop_reason") == "refusal" and "stop_details" in stop:
        reading.refusals[""] = reading.stop_category
    if kind == "message_stop":
        reading.closed = reading.done = True
    if isinstance(raw := dig(message, "usage"), dict):
        raw = _running_totals(reading.raw_usage, raw)
        tier = text(raw, "service_tier") or reading.tier
        speed, region = text(raw, "speed"), text(raw, "inference_geo")
        reading.tier = tier if speed in (None, "standard") else speed
        reading.region = reading.region if region in ANYWHERE else region
        reading.raw_usage, reading.usage = raw, _usage(reading, raw)


def _running_totals(before: Json, raw: Json) -> Json:
    """Each field replaces the last. One that is left out, or only zeroed, still stands."""
    blank = () if any(raw.get(key) for key in _SENT) else _SENT
    return before | {
        key: value
        for key, value in raw.items()
        if value is not None and (value or not (key in (*blank, "output_tokens") and key in before))
    }


def _read_block(reading: Reading, block: object) -> None:
    kind, name = text(block, "type"), text(block, "name") or ""
    if kind == "server_tool_use" and not name.startswith(_COUNTED_TOOLS):
        reading.tools["code_execution" if name.endswith("code_execution") else name] += 1
    elif kind == "fallback" and dig(block, "trigger"):
        declined = model_name(text(block, "from", "model") or "?")
        reading.refusals[declined] = text(block, "trigger", "category")


def _usage(reading: Reading, raw: Json) -> tuple[Usage, ...]:
    """Where there are iterations they are the bill, and the top level is only a part of it."""
    iterations = raw.get("iterations")
    passes = iterations if isinstance(iterations, list) and iterations else [raw]
    if len(passes) > MAX_PASSES:
        raise ValueError("there are too many iterations")
    lines = [_pass(each, reading.model) for each in passes]
    fell_back = any(text(each, "type") == "fallback_message" for each in passes)
    answered = {line.model for line in lines if line.output}
    for place, line in enumerate(lines):
        if line.model in answered:  # A refusal that follows any output is billed.
            continue
        if reading.stop_reason == "refusal" and place == len(lines) - 1:
            lines[place] = refused(line, reading.refusals, "")
        elif (name := model_name(line.model or "?")) in reading.refusals or (
            fell_back and place < len(lines) - 1
        ):
            lines[place] = refused(line, reading.refusals, name)
    first = replace(
        lines[0],
        web_searches=count(raw, "server_tool_use", "web_search_requests") or 0,
        reasoning=count(raw, "output_tokens_details", "thinking_tokens"),
    )
    total = count(raw, "total_tokens") if len(lines) == 1 else None
    if total == first.input + first.output:  # Loggers differ on whether it holds the cache.
        total = None
    return (checked(first, reading.tools, unknown_fields(raw, _KNOWN), total), *lines[1:])


def refused(line: Usage, categories: dict[str, str | None], name: str) -> Usage:
    """A refusal before any output. One that may be free is left out, as a floor must."""
    terms, category = terms_of("anthropic"), categories.get(name, "not given")
    if category in terms.billed_refusals:
        return line
    doubt = f"a refusal may be billed, since its category is {short(category)}"
    return replace(
        line, unbilled=True, caveats=() if category in terms.unbilled_refusals else (doubt,)
    )


def _pass(raw: Json, model: str | None) -> Usage:
    for_5m = count(raw, "cache_creation", "ephemeral_5m_input_tokens") or 0
    for_1h = count(raw, "cache_creation", "ephemeral_1h_input_tokens") or 0
    written = count(raw, "cache_creation_input_tokens")
    usage = Usage(
        model=short(text(raw, "model") or model),
        input=required(raw, "input_tokens"),
        cache_read=count(raw, "cache_read_input_tokens") or 0,
        cache_write=for_5m + for_1h if written is None else written,
        cache_write_1h=for_1h if written is None else min(for_1h, written),
        output=required(raw, "output_tokens"),
    )
    return replace(usage, caveats=(MISCOUNTED,)) if for_5m + for_1h > usage.cache_write else usage
