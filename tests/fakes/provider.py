"""A model provider on loopback that gives the replies it is told to, and keeps the requests."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """With no `status`, the connection is dropped. With `hold`, it stays open after the body."""

    body: bytes = b""
    status: int | None = 200
    headers: dict = field(default_factory=dict)
    hold: bool = False


@dataclass
class Request:
    path: str
    headers: dict
    json: dict


def sse(events):
    return b"".join(f"data: {json.dumps(event)}\n\n".encode() for event in events)


def anthropic_events(answer, *, sent=1000, got=50, model="claude-haiku-4-5-20251001"):
    usage = {"input_tokens": sent, "output_tokens": 1}
    block = {"type": "tool_use", "id": "toolu_1", "name": "act", "input": {}}
    text = answer if isinstance(answer, str) else json.dumps(answer)
    pieces = [{"type": "input_json_delta", "partial_json": part} for part in (text[:9], text[9:])]
    closing = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": got}}
    return [
        {"type": "message_start", "message": {"id": "msg_1", "model": model, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": piece} for piece in pieces),
        {"type": "message_delta", **closing},
        {"type": "message_stop"},
    ]


def anthropic_reply(answer, **usage):
    return Reply(sse(anthropic_events(answer, **usage)))


def openai_reply(answer, *, sent=1000, got=50, tool=True):
    text = json.dumps(answer)
    first = {"index": 0, "id": "call_1", "function": {"name": "act", "arguments": text[:9]}}
    second = {"index": 0, "function": {"arguments": text[9:]}}
    deltas = [{"tool_calls": [first]}, {"tool_calls": [second]}] if tool else [{"content": text}]
    chunks = [
        *({"choices": [{"delta": delta}]} for delta in deltas),
        {"choices": [{"delta": {}, "finish_reason": "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": sent, "completion_tokens": got}},
    ]
    named = ({"id": "chatcmpl-1", "model": "gpt-4o-mini-2024-07-18"} | chunk for chunk in chunks)
    return Reply(sse(named) + b"data: [DONE]\n\n")


def error_reply(status, message, **headers):
    return Reply(json.dumps({"error": {"message": message}}).encode(), status, headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply.status:
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(reply.body)
        if reply.hold:
            self.server.holding.set()
            self.server.closing.wait()

    def do_GET(self):
        """It has no WebSocket, and says so in the way that makes Codex post at once."""
        self.protocol_version = "HTTP/1.1"
        self.send_error(426 if self.headers["upgrade"] else 501)

    def log_message(self, *_):
        pass


@contextmanager
def provider(*replies):
    """Each reply answers one request, and the last answers all the rest. One may be a function."""
    queue = list(replies)

    def answer(request):
        reply = queue.pop(0) if len(queue) > 1 else queue[0]
        return reply(request) if callable(reply) else reply

    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.requests = answer, []
        server.holding, server.closing = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
