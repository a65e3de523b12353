"""Usage in Google's generateContent and embeddings. The prompt's count includes the cache."""

from collections import Counter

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
    *("serviceTier", "trafficType", "totalTokenCount", "promptTokenCount", "thoughtsTokenCount"),
    *("cachedContentTokenCount", "candidatesTokenCount", "toolUsePromptTokenCount"),
    *(
        f"{side}Details.{name}"
        for side in (
            *("promptTokens", "promptToken", "cacheTokens"),
            *("candidatesTokens", "toolUsePromptTokens"),
        )
        for name in ("modality", "tokenCount")
    ),
}
_PRICED_AS_TEXT = ("text", "document", "modality_unspecified")


def read_generate_content(reading: Reading, event: Json) -> None:
    raw = event.get("usageMetadata")
    tier = text(raw, "serviceTier") or text(raw, "trafficType")
    reading.identify(text(event, "modelVersion"), text(event, "responseId"), tier)
    for candidate in items(event, "candidates"):
        reading.stop_reason = text(candidate, "finishReason") or reading.stop_reason
        reading.tools |= _tools_in(candidate, reading.model or "")  # A later chunk repeats them.
    reading.stop_reason = text(event, "promptFeedback", "blockReason") or reading.stop_reason
    reading.closed |= bool(reading.stop_reason)
    raw = raw if isinstance(raw, dict) and "promptTokenCount" in raw else reading.raw_usage
    if raw:
        reading.take(raw, _usage(reading, raw))


def _tools_in(candidate: Json, model: str) -> Counter[str]:
    grounding = candidate.get("groundingMetadata")
    lists = (dig(grounding, key) for key in ("webSearchQueries", "imageSearchQueries"))
    queries = sum(len({str(q) for q in each if q}) for each in lists if isinstance(each, list))
    # Before Gemini 3, a prompt is charged once however many searches it makes.
    tools = Counter(web_searches=min(queries, 1) if model.count("gemini-2") else queries)
    tools["maps_grounding"] = any("maps" in chunk for chunk in items(grounding, "groundingChunks"))
    tools["retrieval"] = bool(dig(grounding, "retrievalQueries"))
    for part in items(candidate, "content", "parts"):
        if made := text(part, "inlineData", "mimeType"):
            tools[f"output_{made.partition('/')[0]}"] = 1
    return tools


def _usage(reading: Reading, raw: Json) -> Usage:
    prompt, read = required(raw, "promptTokenCount"), count(raw, "cachedContentTokenCount") or 0
    if read > prompt:
        raise ValueError("more tokens are cached than were sent")
    cached = _media(raw, "cacheTokens")
    sent = _media(raw, "promptTokens", "promptToken", "toolUsePromptTokens") - cached
    parts = {f"input_{medium}": n for medium, n in sent.items()}
    parts |= {f"output_{medium}": n for medium, n in _media(raw, "candidatesTokens").items()}
    parts["cache_read_audio"] = cached["audio"]
    thoughts = count(raw, "thoughtsTokenCount")
    usage = Usage(
        model=short(reading.model),
        input=prompt - read + (count(raw, "toolUsePromptTokenCount") or 0),
        cache_read=read,
        cache_write=0,
        output=(count(raw, "candidatesTokenCount") or 0) + (thoughts or 0),
        reasoning=thoughts,
        audio=sum(n for part, n in parts.items() if part.endswith("audio")),
        web_searches=reading.tools["web_searches"],
    )
    made = [name for name in reading.tools if name.startswith("output_")]
    tools = {n: int(uses) for n, uses in reading.tools.items() if n not in ("web_searches", *made)}
    # A picture that code drew is not the model's output, so only image models are in doubt.
    uncounted = "image" in (reading.model or "") and any(name not in parts for name in made)
    caveats = ["its usage does not count the media that it made"] if uncounted else []
    unknown, total = unknown_fields(raw, _KNOWN), count(raw, "totalTokenCount")
    return checked(usage, parts | tools, unknown, total, caveats)


def _media(raw: Json, *sides: str) -> Counter[str]:
    media = Counter[str]()
    for part in (part for side in sides for part in items(raw, f"{side}Details")):
        if (medium := (text(part, "modality") or "text").lower()) not in _PRICED_AS_TEXT:
            media[medium] += count(part, "tokenCount") or 0
    return media
