"""A simulated Anthropic Messages server that loses two calls on purpose, and its bill."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec

from runtally.drivers.demo import _player
from runtally.journal.events import BilledLine, Coverage, Prices, Rate, Statement, Usage
from runtally.projections.audit import Bill
from runtally.projections.costs import charges

MODEL = "simulated-player"
RATE = Rate(
    provider="simulated",
    model=MODEL,
    prices=(Prices(input=Decimal(3), output=Decimal(15)),),
    source="simulated prices, made up for the demo",
)
CUT_CALL, DROPPED_CALL = 2, 7
_CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class ServedCall:
    day: date
    usage: Usage


class SimulatedProvider(ThreadingHTTPServer):
    """`charges` is its own record, and holds the calls that it lost too, as a real bill would."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _ProviderHandler)
        self.charges: list[ServedCall] = []

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


@contextmanager
def simulated_provider() -> Iterator[SimulatedProvider]:
    with SimulatedProvider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()


class _ProviderHandler(BaseHTTPRequestHandler):
    server: SimulatedProvider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        tool, messages = request["tools"][0]["name"], request["messages"]
        heard = "\n".join(_texts(messages))
        turns_taken = sum(message["role"] == "assistant" for message in messages)
        answer = json.dumps(
            _player.act(heard, turns_taken) if tool == "act" else _player.report(heard)
        )
        sent = len(heard + json.dumps([request["system"], request["tools"]])) // _CHARS_PER_TOKEN
        usage = Usage(
            input=sent, cache_read=0, cache_write=0, output=len(answer) // _CHARS_PER_TOKEN
        )
        self.server.charges.append(ServedCall(datetime.now(UTC).date(), usage))
        number = len(self.server.charges)
        if number == DROPPED_CALL:
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("request-id", f"req_simulated_{number}")
        self.end_headers()
        events = _events(number, tool, answer, usage)
        for event in events[:2] if number == CUT_CALL else events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Only tools print."""


def _events(number: int, tool: str, answer: str, usage: Usage) -> list[dict[str, Any]]:
    opening = {"input_tokens": usage.input, "output_tokens": 1}
    message = {"id": f"msg_simulated_{number}", "model": MODEL, "usage": opening}
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {}}
    piece = {"type": "input_json_delta", "partial_json": answer}
    closing = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": usage.output}}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": call},
        {"type": "content_block_delta", "index": 0, "delta": piece},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **closing},
        {"type": "message_stop"},
    ]


def _texts(parts: list[dict[str, Any]]) -> Iterator[str]:
    for part in parts:
        if "text" in part:
            yield part["text"]
        yield from _texts(part.get("content", []))


def simulated_bill(served: Sequence[ServedCall]) -> Bill:
    """A line for each request, from the provider's own record and not from the journal."""
    lines = tuple(
        BilledLine(
            provider=RATE.provider,
            day=call.day,
            model=MODEL,
            request_id=f"msg_simulated_{number}",
            usd=sum(charges(call.usage, RATE.prices[0]).values()) or None,
            counts=(call.usage.input, call.usage.cache_read, call.usage.output),
        )
        for number, call in enumerate(served, 1)
    )
    cover = Coverage(
        provider=RATE.provider,
        first_day=served[0].day,
        last_day=served[-1].day,
        money=True,
        counted=("input", "cache_read", "output"),
        by_request=True,
    )
    statement = Statement(
        name="the provider's own bill",
        format="simulated",
        sha256=sha256(msgspec.json.encode(lines)).hexdigest(),
        covers=(cover,),
    )
    return Bill((statement,), lines)
