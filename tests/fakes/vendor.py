"""A strict vendor for `provider`: it rejects what the real ones are documented to reject.

It speaks Messages, Responses and Chat Completions. Its models think before they answer, and it
keeps a prompt cache and its own count of tokens.
"""

import json
import re
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import accumulate

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from fakes import sdk_types
from fakes.provider import Reply, sse
from fakes.wire import named_sse

MARKERS = ("cache_control", "prompt_cache_breakpoint")
NEWEST_GPT = re.compile(r"gpt-(5\.6|6)")
PICTURE_TOKENS, ANSWER_TOKENS = 1229, 40
_TYPES = {
    "messages": MessageCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
    "completions": CompletionCreateParamsStreaming,
}


class Rejected(Exception):
    pass


@dataclass
class Say:
    """A reply. It goes through the first tool offered, or `tool`, or as text where that is ""."""

    answer: dict | str
    thinking: int = 100
    refused: bool = False
    tool: str | None = None


@dataclass
class Call:
    """The vendor's own record of one call that it served. `sent` includes `read` and `written`."""

    api: str
    body: dict
    sent: int
    read: int
    written: int
    got: int = 0


@dataclass
class Vendor:
    """`script(body)` gives a `Say`, or a `Reply` to send as it is.

    With `strict` off it checks nothing, for clients that use more than the public API.
    """

    script: object
    strict: bool = True
    context: int = 200_000
    calls: list = field(default_factory=list)
    rejections: list = field(default_factory=list)
    _cache: set = field(default_factory=set)
    _signed: dict = field(default_factory=dict)

    def __call__(self, request):
        api, body = request.path.partition("?")[0].rpartition("/")[2], request.json
        if api not in _TYPES:
            return Reply(b"{}", 404)
        blocks = list(_blocks(body))
        try:
            if self.strict:
                self._check(api, body, blocks)
        except Rejected as why:
            self.rejections.append(str(why))
            error = {"type": "invalid_request_error", "message": str(why)}
            return Reply(json.dumps({"error": error}).encode(), 400, {"x_should_retry": "false"})
        if isinstance(say := self.script(body), Reply):
            return say
        self.calls.append(call := Call(api, body, *self._through_cache(body, blocks)))
        ceiling = next((value for key, value in body.items() if key.startswith("max_")), 10**6)
        call.got = min(say.thinking + ANSWER_TOKENS, ceiling)
        stop = "refused" if say.refused else "cut" if call.got == ceiling else "done"
        signature = f"signed-{len(self.calls)}"
        self._signed[signature] = _prefixes(blocks)[-1]
        tools = body.get("tools") or [{"name": ""}]
        tool = tools[0].get("function", tools[0]).get("name") if say.tool is None else say.tool
        text = say.answer if isinstance(say.answer, str) else json.dumps(say.answer)
        stream = _STREAMS[api](call, len(self.calls), signature, tool, text, stop)
        return Reply(stream, headers={"content_type": "text/event-stream"})

    @property
    def totals(self):
        """Input, cache read, cache write and output."""
        rows = [(c.sent - c.read - c.written, c.read, c.written, c.got) for c in self.calls]
        return tuple(map(sum, zip(*rows, strict=True)))

    @staticmethod
    def least_cached(body):
        return 4096 if re.search("haiku-4-5|gemini", body["model"]) else 1024

    def _check(self, api, body, blocks):
        model = body["model"]
        own = {"gemini": ["extra_content"], "deepseek": ["reasoning_content"]}
        own["anthropic/"] = ["reasoning_details", "cache_control"]
        extensions = [key for name, keys in own.items() if name in model for key in keys]
        _require(not (why := sdk_types.fault(body, _TYPES[api], extensions=extensions)), why)
        tokens = sum(map(_tokens, blocks))
        _require(tokens <= self.context, f"prompt is too long: {tokens} tokens > {self.context}")
        marked = [key for block in blocks for key in MARKERS if key in block]
        _require(marked.count("cache_control") <= 4, "A maximum of 4 blocks with cache_control")
        newest = NEWEST_GPT.search(model)
        _require(newest or "prompt_cache_breakpoint" not in marked, "Unknown parameter")
        forced = body.get("tool_choice") in ("required", {"type": "any"})
        _require(
            not (forced and re.search("claude|deepseek", model)), "Thinking forbids a forced tool"
        )
        getattr(self, f"_check_{api}")(body, blocks)

    def _check_messages(self, body, blocks):
        prefixes = _prefixes(blocks)
        for place, block in enumerate(blocks):
            if block.get("type") == "thinking":
                bound = self._signed.get(block["signature"]) == prefixes[place - 1]
                _require(bound, "The block is bound to a different conversation.")
            elif block.get("type") == "tool_use":
                _require(blocks[place - 1].get("type") == "thinking", "Expected `thinking`")
                _require(blocks[place + 1].get("tool_use_id") == block["id"], "No tool_result")

    def _check_responses(self, body, blocks):
        for tool in body.get("tools", []):
            schema = tool["parameters"]
            every = set(schema["required"]) == schema["properties"].keys()
            _require(every or tool["strict"] is False, "Invalid schema: 'required' must list all")
        items = body["input"]
        for place, item in enumerate(items):
            if item.get("type") == "reasoning":
                _require(item.get("encrypted_content") in self._signed, "Item not found")
                _require("id" in items[place + 1], "Reasoning lacks its required following item")
            elif item.get("type") == "function_call":
                _require(items[place - 1].get("type") == "reasoning", "No 'reasoning' item")
                _require(items[place + 1].get("call_id") == item["call_id"], "No tool output")

    def _check_completions(self, body, blocks):
        model, effort = body["model"], body.get("reasoning_effort")
        _require(
            not re.match(r"gpt.*-(pro|codex)", model),
            "This model is only supported in v1/responses and not in v1/chat/completions.",
        )
        if NEWEST_GPT.match(model) or model == "my-deployment":
            _require(effort != "none" or "gpt-6" not in model, "reasoning_effort cannot be 'none'")
            _require(
                effort == "none" or "tools" not in body,
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses.",
            )
        _require("max_tokens" in body or "deepseek" not in model, "Unknown parameter")
        for message in body["messages"]:
            for call in message.get("tool_calls", []):
                signature = _chat_signature(model, message, call)
                _require(signature is None or signature in self._signed, "Missing a signature")

    def _through_cache(self, body, blocks):
        """Tokens sent, read and written. Every entry lasts, as it does for some minutes."""
        model, prefixes = body["model"], _prefixes(blocks)
        sizes = list(accumulate(map(_tokens, blocks)))
        ends = [n for n, block in enumerate(blocks) if block.keys() & MARKERS]
        looked_at, charged = ends, True
        if "claude" in model:
            looked_at = [n for end in ends for n in range(max(end - 20, 0), end + 1)]
        elif not NEWEST_GPT.search(model):
            ends = looked_at = range(len(blocks))
            charged = False
        elif body.get("prompt_cache_options", {}).get("mode") != "explicit":
            ends = looked_at = [*ends[-3:], len(blocks) - 1]
        read = max((sizes[n] for n in looked_at if prefixes[n] in self._cache), default=0)
        kept = [n for n in ends if sizes[n] >= self.least_cached(body)]
        self._cache.update(prefixes[n] for n in kept)
        written = max([sizes[n] - read for n in kept] + [0]) if charged else 0
        return sizes[-1], read if charged else read // 128 * 128, written


def _require(holds, why):
    if not holds:
        raise Rejected(why)


def _blocks(body):
    """The prompt in the order that a model reads it, in the pieces that a prefix can end at."""
    yield {key: body.get(key) for key in ("model", "tools", "instructions", "text")}
    system = [{"content": body["system"]}] if "system" in body else []
    for message in [*system, *body.get("messages", []), *body.get("input", [])]:
        key = "output" if "output" in message else "content"
        parts = message.get(key)
        outer = {name: value for name, value in message.items() if name != key}
        yield from (outer | part for part in parts) if isinstance(parts, list) else [message]


def _unmarked(block):
    return json.dumps({k: v for k, v in block.items() if k not in MARKERS}, sort_keys=True)


def _prefixes(blocks):
    def extended(digest, block):
        return sha256((digest + _unmarked(block)).encode()).hexdigest()

    return list(accumulate(blocks, extended, initial=""))[1:]


def _tokens(block):
    text, pictures = re.subn(r"/9j/[\w+/=]+", "", _unmarked(block))
    return len(text) // 4 + pictures * PICTURE_TOKENS


def _chat_signature(model, message, call):
    """None for a model that wants nothing back."""
    if "gemini" in model:
        return call.get("extra_content", {}).get("google", {}).get("thought_signature", "")
    if "claude" in model:
        whole = [d for d in message.get("reasoning_details", []) if d["text"] == "Let me see."]
        return whole[0].get("signature", "") if whole else ""
    return message.get("reasoning_content", "") if "deepseek" in model else None


def _messages(call, number, signature, tool, text, stop):
    usage = {"input_tokens": call.sent - call.read - call.written, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": call.read, "cache_creation_input_tokens": call.written}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": call.body["model"], "usage": usage}
    thinking = [
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Let me see."},
        {"type": "signature_delta", "signature": signature},
    ]
    said = [{"type": "text", "text": ""}, {"type": "text_delta", "text": text}]
    if tool:
        use = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {}}
        said = [use, {"type": "input_json_delta", "partial_json": text}]
    events = [{"type": "message_start", "message": message}]
    for index, (block, *deltas) in enumerate([thinking, said]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    reasons = {
        "refused": "refusal",
        "cut": "max_tokens",
        "done": "tool_use" if tool else "end_turn",
    }
    delta = {"stop_reason": reasons[stop]}
    if stop == "refused":
        delta["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": "Not this."}
    events.append({"type": "message_delta", "delta": delta, "usage": {"output_tokens": call.got}})
    return named_sse([*events, {"type": "message_stop"}])


def _responses(call, number, signature, tool, text, stop):
    def message(**content):
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        return item | {"status": "completed", "content": [content]}

    output = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": signature},
        message(type="output_text", text=text, annotations=[]),
    ]
    if tool:
        kind, key = ("function", "arguments") if text[0] == "{" else ("custom_tool", "input")
        ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
        output[1] = {"type": f"{kind}_call", "name": tool, key: text, **ids}
    if stop == "refused":
        output += [message(type="output_text", text="", annotations=[])] if tool else []
        output[-1]["content"].append({"type": "refusal", "refusal": "Not this."})
    details = {"cached_tokens": call.read, "cache_write_tokens": call.written}
    usage = {"input_tokens": call.sent, "input_tokens_details": details, "output_tokens": call.got}
    usage["total_tokens"] = call.sent + call.got
    opened = {"id": f"resp_{number}", "model": call.body["model"], "status": "in_progress"}
    closed = opened | {"status": "completed", "output": output, "usage": usage}
    if stop == "cut":
        closed |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    done = "response.output_item.done"
    return named_sse(
        [
            {"type": "response.created", "response": opened},
            *({"type": done, "output_index": n, "item": item} for n, item in enumerate(output)),
            {"type": f"response.{closed['status']}", "response": closed},
        ]
    )


def _completions(call, number, signature, tool, text, stop):
    model, deltas = call.body["model"], []
    use = {"id": f"call_{number}", "function": {"name": tool, "arguments": text}}
    if "gemini" in model:  # It sends no index.
        use["extra_content"] = {"google": {"thought_signature": signature}}
    elif "claude" in model:
        pieces = ({"text": "Let me "}, {"text": "see."}, {"text": "", "signature": signature})
        kind = {"type": "reasoning.text", "index": 0}
        deltas = [{"reasoning_details": [kind | piece]} for piece in pieces]
    elif "deepseek" in model:
        deltas = [{"reasoning_content": signature[:3]}, {"reasoning_content": signature[3:]}]
    deltas.append({"tool_calls": [use]} if tool else {"content": text})
    deltas += [{"refusal": "Not this."}] if stop == "refused" else []
    details = {"cached_tokens": call.read, "cache_write_tokens": call.written}
    usage = {"prompt_tokens": call.sent, "prompt_tokens_details": details}
    chunks = [
        *({"choices": [{"delta": delta}]} for delta in deltas),
        {"choices": [{"delta": {}, "finish_reason": "length" if stop == "cut" else "stop"}]},
        {"choices": [], "usage": usage | {"completion_tokens": call.got}},
    ]
    named = ({"id": f"chatcmpl-{number}", "model": model} | chunk for chunk in chunks)
    return sse(named) + b"data: [DONE]\n\n"


_STREAMS = {"messages": _messages, "responses": _responses, "completions": _completions}
