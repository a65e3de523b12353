"""Anthropic Messages: a prompt as a request, and the reply's events as its parts."""

from base64 import b64encode
from typing import Any

from runtally.drivers.models._conversation import (
    Block,
    Image,
    Prompt,
    ToolCall,
    ToolResult,
    Verbatim,
)
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.models._reply import Reply
from runtally.drivers.usage import Json, dig, items, text

PATH = "/v1/messages"
_CACHED = {"cache_control": {"type": "ephemeral"}}
_NOT_IN_OUTPUT_SCHEMAS = ("maxLength", "maxItems", "minimum", "maximum")


def headers(endpoint: Endpoint) -> dict[str, str]:
    key = {"x-api-key": endpoint.key} if endpoint.key else {}
    return {"anthropic-version": "2023-06-01", **key}


def body(endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]:
    contents = [[_block(block) for block in message.blocks] for message in prompt.messages]
    for place in prompt.breakpoints:
        contents[place][-1].update(_CACHED)
    request: dict[str, Any] = {
        "model": endpoint.model,
        "max_tokens": prompt.max_tokens,
        "stream": True,
        "system": [{"type": "text", "text": prompt.system, **_CACHED}],
        "messages": [
            {"role": message.role, "content": content}
            for message, content in zip(prompt.messages, contents, strict=True)
        ],
    }
    config: Json = {"effort": endpoint.effort} if endpoint.effort else {}
    if not endpoint.tools:
        form = {"type": "json_schema", "schema": _without_bounds(prompt.schema)}
        return request | {"output_config": config | {"format": form}}
    if config:
        request["output_config"] = config
    tool = {"name": prompt.name, "description": prompt.description, "input_schema": prompt.schema}
    # Not forced: models that think refuse a forced tool.
    choice = {"type": "auto", "disable_parallel_tool_use": True}
    return request | {"tools": [tool], "tool_choice": choice}


def collect(reply: Reply, message: Json) -> None:
    index = message.get("index")
    for place, block in enumerate(items(message, "content")):
        _start(reply, place, block)
    if message.get("type") == "content_block_start":
        _start(reply, index, message.get("content_block"))
    if message.get("type") == "content_block_delta":
        part = reply.part(index)
        part.add(text(message, "delta", "text") or text(message, "delta", "partial_json"))
        for key in ("thinking", "signature"):
            part.extend(key, text(message, "delta", key))
    reply.refuse(text(message.get("delta") or message, "stop_details", "explanation"))


def _start(reply: Reply, index: object, block: Any) -> None:
    part, kind = reply.part(index), text(block, "type")
    part.add(text(block, "text"))
    if kind == "tool_use":
        part.is_call, part.id, part.name = True, text(block, "id") or "", text(block, "name") or ""
        part.add(dig(block, "input") or None)
    elif kind in ("thinking", "redacted_thinking"):
        part.verbatim = dict(block)


def _block(block: Block) -> dict[str, Any]:
    match block:
        case Image(jpeg=jpeg):
            data = b64encode(jpeg).decode()
            source = {"type": "base64", "media_type": "image/jpeg", "data": data}
            return {"type": "image", "source": source}
        case ToolCall(id=call_id, name=name, arguments=arguments):
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case Verbatim(value=value):
            return dict(value)
        case ToolResult():
            content = [_block(part) for part in (block.text, block.image) if part]
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": content}
            return result | ({"is_error": True} if block.is_error else {})
    return {"type": "text", "text": block}


def _without_bounds(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_bounds(item) for item in schema]
    if isinstance(schema, dict):
        return {k: _without_bounds(v) for k, v in schema.items() if k not in _NOT_IN_OUTPUT_SCHEMAS}
    return schema
