"""OpenAI Chat Completions: a prompt as a request, and the reply's chunks as text and tool calls."""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from runtally.drivers.models._conversation import (
    Image,
    Message,
    Prompt,
    Reply,
    ToolCall,
    ToolResult,
    image_of,
)
from runtally.drivers.models._endpoint import Endpoint
from runtally.drivers.usage import Json, dig, items, text

PATH = "/chat/completions"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def body(endpoint: Endpoint, prompt: Prompt) -> dict[str, Any]:
    request: dict[str, Any] = {
        "model": endpoint.model,
        "max_completion_tokens": prompt.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},  # Without it a stream has no usage at all.
        "messages": [
            {"role": "system", "content": prompt.system},
            *(sent for message in prompt.messages for sent in _messages(message)),
        ],
    }
    if not endpoint.tools:
        form = {"name": prompt.name, "schema": prompt.schema}
        return request | {"response_format": {"type": "json_schema", "json_schema": form}}
    function = {"name": prompt.name, "description": prompt.description, "parameters": prompt.schema}
    tool = {"type": "function", "function": function}
    return request | {"tools": [tool], "tool_choice": "required"}


def collect(reply: Reply, message: Json) -> None:
    for choice in items(message, "choices")[:1]:
        said = choice.get("delta") or choice.get("message")
        reply.add_text(text(said, "content"))
        for place, call in enumerate(items(said, "tool_calls")):
            index = call.get("index", place)
            reply.add_call(index, text(call, "id"), dig(call, "function", "arguments"))


def _messages(message: Message) -> Iterator[dict[str, Any]]:
    words = "\n\n".join(block for block in message.blocks if isinstance(block, str))
    if message.role == "assistant":
        calls = [_call(block) for block in message.blocks if isinstance(block, ToolCall)]
        yield {"role": "assistant", "content": words or None} | (
            {"tool_calls": calls} if calls else {}
        )
        return
    for block in message.blocks:
        if isinstance(block, ToolResult):
            yield {"role": "tool", "tool_call_id": block.call_id, "content": block.text}
    # A tool's message cannot hold an image, so images follow as the user's.
    if images := [_image(image) for image in map(image_of, message.blocks) if image]:
        caption = {"type": "text", "text": words or "The screen:"}
        yield {"role": "user", "content": [caption, *images]}
    elif words:
        yield {"role": "user", "content": words}


def _call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _image(image: Image) -> dict[str, Any]:
    url = f"data:image/jpeg;base64,{b64encode(image.jpeg).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
