"""Chat Completions, as OpenAI and others speak it: a prompt as a request, and chunks as parts."""

import json
from base64 import b64encode
from collections.abc import Iterator

from runtally.drivers.models._conversation import (
    Image,
    Message,
    Prompt,
    ToolCall,
    ToolResult,
    Verbatim,
    image_of,
)
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.models._families import cache_marker, is_claude
from runtally.drivers.models._reply import Part, Reply
from runtally.drivers.usage import Json, dig, items, text
from runtally.projections.providers import provider_named

PATH = "/chat/completions"
# Other vendors ignore or refuse OpenAI's newer name for the ceiling, and a forced tool while their
# model thinks.
_AS_OPENAI = ("openai", "azure")


def headers(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def body(endpoint: Endpoint, prompt: Prompt) -> Json:
    server = provider_named(endpoint.engine) or endpoint.provider
    marker, as_openai = cache_marker(endpoint.model), server.name in _AS_OPENAI
    turns = [[_said("system", prompt.system, bool(marker))]]
    turns += [list(_messages(message, bool(marker))) for message in prompt.messages]
    for place in (-1, *prompt.breakpoints) if marker else ():
        turns[place + 1][-1]["content"][-1].update(marker)
    request: Json = {
        "model": endpoint.model,
        "max_completion_tokens" if as_openai else "max_tokens": prompt.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},  # Without it a stream has no usage at all.
        "messages": [sent for turn in turns for sent in turn],
    }
    if endpoint.effort:
        request["reasoning_effort"] = endpoint.effort
    if not endpoint.tools:
        form = {"name": prompt.name, "schema": prompt.schema}
        return request | {"response_format": {"type": "json_schema", "json_schema": form}}
    function = {"name": prompt.name, "description": prompt.description, "parameters": prompt.schema}
    choice = "required" if as_openai and not is_claude(endpoint.model) else "auto"
    return request | {"tools": [{"type": "function", "function": function}], "tool_choice": choice}


def collect(reply: Reply, message: Json) -> None:
    for choice in items(message, "choices")[:1]:
        said = choice.get("delta") or choice.get("message")
        _collect_thinking(reply.part("thinking"), said)
        for content in (dig(said, "content"), *(p.get("text") for p in items(said, "content"))):
            reply.part("text").add(content if isinstance(content, str) else None)
        reply.refuse(text(said, "refusal"))
        for place, call in enumerate(items(said, "tool_calls")):
            part = reply.part(call.get("index", text(call, "id") or place))
            part.is_call, part.id = True, text(call, "id") or part.id
            part.name = text(call, "function", "name") or part.name
            part.add(dig(call, "function", "arguments"))
            if signature := call.get("extra_content"):  # Gemini's
                part.verbatim["extra_content"] = signature


def data_url(image: Image) -> str:
    return f"data:image/jpeg;base64,{b64encode(image.jpeg).decode()}"


def _collect_thinking(part: Part, said: object) -> None:
    """Each server has its own field for thinking, and wants it back in that field."""
    for key in ("reasoning_content", "reasoning"):
        part.extend(key, text(said, key))
    if signature := dig(said, "extra_content"):
        part.verbatim["extra_content"] = signature
    for piece in items(said, "reasoning_details"):  # OpenRouter streams a block in pieces.
        details = part.verbatim.setdefault("reasoning_details", [])
        same = details and all(details[-1].get(key) == piece.get(key) for key in ("type", "index"))
        if same and "data" not in piece:
            words = (key for key in ("text", "summary") if text(piece, key))
            joined = {key: f"{details[-1].get(key) or ''}{piece[key]}" for key in words}
            details[-1] |= {key: value for key, value in piece.items() if value} | joined
        else:
            details.append(dict(piece))


def _messages(message: Message, in_parts: bool) -> Iterator[Json]:
    words = "\n\n".join(block for block in message.blocks if isinstance(block, str))
    if message.role == "assistant":
        said: Json = {"role": "assistant", "content": words or None}
        for block in message.blocks:
            said |= block.value if isinstance(block, Verbatim) else {}
        yield said | ({"tool_calls": list(map(_call, message.calls))} if message.calls else {})
        return
    for block in message.blocks:
        if isinstance(block, ToolResult):
            yield _said("tool", block.text, in_parts) | {"tool_call_id": block.call_id}
    # A tool's message cannot hold an image, so images follow as the user's.
    if images := [image for image in map(image_of, message.blocks) if image]:
        caption = {"type": "text", "text": words or "The screen:"}
        parts = ({"type": "image_url", "image_url": {"url": data_url(image)}} for image in images)
        yield {"role": "user", "content": [caption, *parts]}
    elif words:
        yield _said("user", words, in_parts)


def _said(role: str, words: str, in_parts: bool) -> Json:
    """Only a part can end a cached prefix, and small servers take only a string."""
    return {"role": role, "content": [{"type": "text", "text": words}] if in_parts else words}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function, **call.extra}
