"""Responses in each provider's shape, written for these tests, and the real ones where present."""

import json
from typing import NamedTuple

from fakes.provider import sse
from fakes.samples import SAMPLES

REPLY = "the butler did it"


class Wire(NamedTuple):
    """`tokens` is input, cache read, cache write and output, or None where there is no usage."""

    name: str
    api: str
    body: bytes
    tokens: tuple | None
    status: int = 200
    facts: dict | None = None

    @property
    def streamed(self):
        return self.name.endswith(".sse")


def tokens(usage):
    classes = ("input", "cache_read", "cache_write", "output")
    return tuple(sum(getattr(line, name) for line in usage) for name in classes) if usage else None


def named_sse(events):
    return b"".join(f"event: {event['type']}\n".encode() + sse([event]) for event in events)


def message(**usage):
    return {
        "type": "message",
        "id": "msg_01",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [{"type": "text", "text": REPLY}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 10, "output_tokens": 5} | usage,
    }


def response(status="completed", **fields):
    usage = {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 7}
    usage = usage if status == "completed" else None
    base = {"id": "resp_01", "object": "response", "model": "gpt-4o", "output": []}
    return base | {"status": status, "usage": usage} | fields


def _chunk(**fields):
    return {"id": "chatcmpl-01", "model": "gpt-4o-mini", "choices": []} | fields


def _gemini(got, **candidate):
    usage = {"promptTokenCount": 50, "cachedContentTokenCount": 20, "toolUsePromptTokenCount": 4}
    usage |= {"thoughtsTokenCount": 3, "candidatesTokenCount": got}
    return {"modelVersion": "gemini-2.5-flash", "candidates": [candidate], "usageMetadata": usage}


def _json(value):
    return json.dumps(value).encode()


MESSAGE_EVENTS = [
    {
        "type": "message_start",
        "message": message(
            output_tokens=1,
            cache_creation_input_tokens=30,
            cache_creation={"ephemeral_1h_input_tokens": 20, "ephemeral_5m_input_tokens": 10},
        )
        | {"content": [], "stop_reason": None},
    },
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": REPLY}},
    {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"input_tokens": 40, "output_tokens": 9, "cache_creation_input_tokens": None},
    },
    {"type": "message_stop"},
]
_PASSES = [
    {"input_tokens": 10, "output_tokens": 5},
    {"input_tokens": 700, "output_tokens": 30, "model": "claude-opus-4-1"},
]
_CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 8,
    "prompt_tokens_details": {"cached_tokens": 64, "cache_write_tokens": 6},
}
_SAYING = [{"index": 0, "delta": {"content": REPLY}, "finish_reason": "stop"}]
_CHAT = [_chunk(choices=_SAYING), _chunk(usage=_CHAT_USAGE)]
_RESPONSE_EVENTS = [
    {"type": "response.created", "response": response("in_progress")},
    {"type": "response.completed", "response": response(service_tier="flex")},
]
_DONE = b"data: [DONE]\n\n"

OWN = [
    Wire("message.json", "messages", _json(message(cache_read_input_tokens=7)), (10, 7, 0, 5)),
    Wire("passes.json", "messages", _json(message(iterations=_PASSES)), (710, 0, 0, 35)),
    Wire("message.sse", "messages", named_sse(MESSAGE_EVENTS), (40, 0, 30, 9)),
    Wire("chat.json", "chat_completions", _json(_CHAT[1]), (30, 64, 6, 8)),
    Wire("chat.sse", "chat_completions", sse(_CHAT) + _DONE, (30, 64, 6, 8)),
    Wire("no_usage.sse", "chat_completions", sse(_CHAT[:1]) + _DONE, None),
    Wire(
        "openrouter.json",
        "chat_completions",
        _json(_chunk(usage=_CHAT_USAGE | {"cost": 0.00012})),
        (30, 64, 6, 8),
        facts={"reported_cost_usd": "0.00012"},
    ),
    Wire(
        "search.json",
        "responses",
        _json(response(tool_usage={"web_search": {"num_requests": 2}})),
        (30, 60, 0, 7),
        facts={"web_searches": 2},
    ),
    Wire("response.sse", "responses", named_sse(_RESPONSE_EVENTS), (30, 60, 0, 7)),
    Wire("gemini.json", "generate_content", _json(_gemini(6, finishReason="STOP")), (34, 20, 0, 9)),
    Wire(
        "gemini.sse",
        "generate_content",
        sse([_gemini(2), _gemini(6, finishReason="STOP")]).replace(b"\n", b"\r\n"),
        (34, 20, 0, 9),
    ),
]


def _real():
    index = SAMPLES / "wire" / "index.json"
    for entry in json.loads(index.read_text()) if index.exists() else []:
        classes = ("uncached_input", "cache_read", "cache_write", "output")
        counts = [entry["expected"][name] for name in classes]
        counts = None if counts[-1] is None else tuple(count or 0 for count in counts)
        body = index.with_name(entry["file"]).read_bytes()
        yield Wire(entry["file"], entry["api"], body, counts, entry["http_status"], entry)


REAL = list(_real())
