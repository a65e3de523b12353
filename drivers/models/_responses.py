"""OpenAI's Responses API: a prompt as a request, and the reply's items as parts.

Nothing is stored at OpenAI, so each request carries the conversation and its encrypted reasoning.
"""

import json
from collections.abc import Iterator
from hashlib import sha256

from runtally.drivers.models import _chat
from runtally.drivers.models._conversation import (
    Block,
    Image,
    Message,
    Prompt,
    ToolCall,
    ToolResult,
    Verbatim,
)
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.models._families import cache_marker, thinks
from runtally.drivers.models._reply import Part, Reply
from runtally.drivers.usage import Json, dig, items, text

PATH = "/responses"
headers = _chat.headers


def body(endpoint: Endpoint, prompt: Prompt) -> Json:
    marker = cache_marker(endpoint.model)
    turns = [list(_items(message)) for message in prompt.messages]
    for place in prompt.breakpoints:
        last = turns[place][-1]
        (last.get("output") or last["content"])[-1].update(marker)
    rules = {"role": "developer", "content": [_part(prompt.system) | marker]}
    request: Json = {
        "model": endpoint.model,
        "max_output_tokens": prompt.max_tokens,
        "stream": True,
        "store": False,
        "prompt_cache_key": f"runtally-{sha256(ascii(prompt.system).encode()).hexdigest()[:16]}",
        "input": [rules, *(item for turn in turns for item in turn)],
    }
    if "prompt_cache_breakpoint" in marker and not prompt.breakpoints:
        request["prompt_cache_options"] = {"mode": "explicit"}  # A write costs, and none is read.
    if endpoint.effort:
        request["reasoning"] = {"effort": endpoint.effort}
    if endpoint.effort or thinks(endpoint.model):
        request["include"] = ["reasoning.encrypted_content"]
    # Strict, which is the default here, would forbid the schema's optional fields.
    named = {"name": prompt.name, "strict": False}
    if not endpoint.tools:
        form = {"type": "json_schema", "schema": prompt.schema, **named}
        return request | {"text": {"format": form}}
    tool = {"type": "function", "description": prompt.description, "parameters": prompt.schema}
    return request | {
        "tools": [tool | named],
        "tool_choice": "required",
        "parallel_tool_calls": False,
    }


def collect(reply: Reply, message: Json) -> None:
    if message.get("type") == "response.output_item.done":
        _take(reply, message.get("output_index", len(reply.parts)), message.get("item"))
    response = message.get("response") or message
    if not reply.parts:  # A whole body, or a stream that gives its items only at its end.
        for place, item in enumerate(items(response, "output")):
            _take(reply, place, item)
    reply.stop_reason = reply.stop_reason or text(response, "incomplete_details", "reason")


def _take(reply: Reply, place: object, item: object) -> None:
    part = reply.parts[str(place)] = Part()
    kind = text(item, "type")
    if kind == "function_call":
        part.is_call, part.id, part.name = (
            True,
            text(item, "call_id") or "",
            text(item, "name") or "",
        )
        part.add(dig(item, "arguments"))
        part.verbatim = _fields(item, "id")
    elif kind == "reasoning" and text(item, "encrypted_content"):
        part.verbatim = {"summary": []} | _fields(
            item, "type", "id", "summary", "encrypted_content"
        )
    elif kind == "message":
        for content in items(item, "content"):
            part.add(text(content, "text"))
            reply.refuse(text(content, "refusal"))
        part.verbatim = _fields(item, "type", "id", "role", "status", "phase", "content")


def _fields(item: object, *names: str) -> Json:
    return {name: value for name in names if (value := dig(item, name)) is not None}


def _items(message: Message) -> Iterator[Json]:
    # An item's id names reasoning that must come with it.
    reasoned = any(
        isinstance(b, Verbatim) and "encrypted_content" in b.value for b in message.blocks
    )
    said = []
    for block in message.blocks:
        match block:
            case Verbatim(value=value) if reasoned:
                yield dict(value)
            case Verbatim(words=words) | str(words) if message.role == "assistant":
                yield {"role": "assistant", "content": words}
            case ToolCall():
                arguments = json.dumps(block.arguments, ensure_ascii=False)
                call = {"call_id": block.id, "name": block.name, "arguments": arguments}
                yield {"type": "function_call", **call, **(block.extra if reasoned else {})}
            case ToolResult():
                output = [_part(part) for part in (block.text, block.image) if part]
                yield {"type": "function_call_output", "call_id": block.call_id, "output": output}
            case _:
                said.append(_part(block))
    if said:
        yield {"role": "user", "content": said}


def _part(block: Block) -> Json:
    if isinstance(block, Image):
        return {"type": "input_image", "image_url": _chat.data_url(block), "detail": "auto"}
    return {"type": "input_text", "text": block}
