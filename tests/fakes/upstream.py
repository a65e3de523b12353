"""A provider on loopback for the gateway's tests. It answers each API well enough for real SDKs."""

import json
import sys
import threading
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fakes.provider import sse
from fakes.wire import REPLY, named_sse

SENT, GOT = 1000, 100
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}


@dataclass
class Answer:
    """Bytes are sent with their length, and pieces one by one. A piece of None cuts the line."""

    body: bytes | Iterable[bytes | None] = b"{}"
    status: int = 200
    headers: dict = field(default_factory=lambda: JSON)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        with suppress(ValueError):
            return json.loads(self.body)
        return {}


def as_provider(seen):
    path, asked = seen.path.partition("?")[0], seen.json
    for ending, api in _APIS.items():
        if seen.method == "POST" and path.endswith(ending):
            whole, events = api(asked)
            if asked.get("stream") or ":stream" in path:
                return Answer([events], headers=EVENTS)
            return Answer(json.dumps(whole).encode())
    return Answer(status=404)


def _messages(asked):
    text = {"type": "text", "text": REPLY}
    whole = {"type": "message", "id": "msg_1", "role": "assistant", "model": asked.get("model")}
    whole |= {"content": [text], "stop_reason": "end_turn", "stop_sequence": None}
    whole["usage"] = {"input_tokens": SENT, "output_tokens": GOT}
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    closing = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": GOT}}
    return whole, named_sse(
        [
            {"type": "message_start", "message": whole | opening},
            {"type": "content_block_start", "index": 0, "content_block": text | {"text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": text | {"type": "text_delta"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", **closing},
            {"type": "message_stop"},
        ]
    )


def _chat(asked):
    base = {"id": "chatcmpl-1", "created": 1, "model": asked.get("model")}
    said, stop = {"role": "assistant", "content": REPLY}, {"index": 0, "finish_reason": "stop"}
    usage = {"prompt_tokens": SENT, "completion_tokens": GOT, "total_tokens": SENT + GOT}
    chunks = [{"choices": [{"index": 0, "delta": said}]}, {"choices": [stop | {"delta": {}}]}]
    if (asked.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": [stop | {"message": said}], "usage": usage}
    events = sse(base | {"object": "chat.completion.chunk"} | chunk for chunk in chunks)
    return base | whole, events + b"data: [DONE]\n\n"


def _responses(asked):
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    item["content"] = [{"type": "output_text", "text": REPLY, "annotations": []}]
    usage = {"input_tokens": SENT, "output_tokens": GOT, "total_tokens": SENT + GOT}
    whole = {"id": "resp_1", "object": "response", "created_at": 1, "model": asked.get("model")}
    opening = whole | {"status": "in_progress", "output": []}
    whole |= {"status": "completed", "output": [item], "usage": usage}
    return whole, named_sse(
        [
            {"type": "response.created", "response": opening},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole},
        ]
    )


def _gemini(_asked):
    said = {"content": {"role": "model", "parts": [{"text": REPLY}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": SENT, "candidatesTokenCount": GOT, "totalTokenCount": SENT + GOT}
    whole = {"modelVersion": "gemini-2.5-flash", "candidates": [said], "usageMetadata": usage}
    return whole, sse([whole])


_APIS = {
    "/messages": _messages,
    "/chat/completions": _chat,
    "/responses": _responses,
    "enerateContent": _gemini,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(seen := Seen(self.command, self.path, headers, body))
        answer = self.server.answer(seen)
        if answer is None:
            self.close_connection = True
            return
        whole = isinstance(answer.body, bytes)
        framing = (
            {"content-length": len(answer.body)} if whole else {"transfer-encoding": "chunked"}
        )
        self.send_response(answer.status)
        for name, value in (framing | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if whole:
            self.close_connection = "content-length" in answer.headers
            self.wfile.write(b"" if self.command == "HEAD" else answer.body)
            return
        for piece in answer.body:
            if piece is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_DELETE = do_POST

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *given):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*given)


@contextmanager
def upstream(answer=as_provider):
    """`answer` takes what was seen, and gives an `Answer`, or None to drop the connection."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen, server.closing = answer, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
