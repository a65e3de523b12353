"""What capture adds to a call of the Anthropic SDK on loopback, beyond its two syncs."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from statistics import median
from typing import Any

from anthropic import Anthropic, DefaultHttpxClient

from runtally.drivers.capture import record
from runtally.journal import Disk
from runtally.tools.benchmarks._rounds import Bench, seconds, tell

_MODEL = "claude-haiku-4-5"
_REPLY = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "model": _MODEL,
    "content": [{"type": "text", "text": "Hello. " * 50}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "output_tokens": 100, "service_tier": "standard"},
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        body = json.dumps(_REPLY).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def capture(bench: Bench) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        serving = get_context("fork").Process(target=server.serve_forever, daemon=True)
        serving.start()
        try:
            _measure(bench, f"http://127.0.0.1:{server.server_port}")
        finally:
            serving.terminate()


def _measure(bench: Bench, url: str) -> None:
    def client() -> Anthropic:
        return Anthropic(
            api_key="none", base_url=url, http_client=DefaultHttpxClient(trust_env=False)
        )

    def call(through: Anthropic) -> None:
        messages: Any = [{"role": "user", "content": "Say hello. " * 300}]
        through.messages.create(model=_MODEL, max_tokens=100, messages=messages)

    def sync() -> None:
        os.write(file, b"x" * 400)
        disk.sync(file)

    def synced_call() -> None:
        sync()
        call(plain)
        sync()

    disk, plain = Disk(), client()
    file = disk.open(bench.folder / "bare")
    with record(bench.folder / "journal") as recorded:
        sides: dict[str, Callable[[], None]] = {
            "a plain call": partial(call, plain),
            "a plain call between two bare syncs": synced_call,
            "a captured call": partial(call, recorded.wrap(client())),
        }
        # Call by call, since the disk and the processor both drift within a second.
        calls = replace(bench, rounds=bench.size(150))
        taken: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(bench.rounds):
            timed = calls.in_turns({name: partial(seconds, work) for name, work in sides.items()})
            for name, figures in timed.items():
                taken[name].append(median(figures) * 1000)
    disk.close(file)
    for name, figures in taken.items():
        tell(name, figures, " ms")
    _, synced, captured = taken.values()
    tell("capture, beyond its syncs", (a - b for a, b in zip(captured, synced, strict=True)), " ms")
