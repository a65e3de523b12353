"""A simulated Anthropic Messages server that loses two calls on purpose, and its bill.

It is no model: its answers follow a route through the demo game.
"""

import json
import re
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
# Each stop: the control to click, why, and what to note about the one before.
_ROUTE = (
    ("Start the watch", "It is the only thing on the screen.", None),
    ("Hint", "I am not sure which lantern to try.", None),
    ("Ring the bell", "The bell might call the boat.", "I wanted help, and Hint gave me none."),
    ("Soundtrack", "I would like some music.", None),
    ("Lantern 2", "That should light the left side.", None),
    ("Lantern 4", "That should light the right side.", "The boat moves with each light. Nice."),
)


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
        answer = json.dumps(_act(heard, turns_taken) if tool == "act" else _report(heard))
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


def _act(conversation: str, turns_taken: int) -> dict[str, Any]:
    if turns_taken >= len(_ROUTE):
        return {"why": "The boat is home.", "action": {"kind": "quit"}}
    name, why, note = _ROUTE[turns_taken]
    screen = conversation.rpartition("<screen>")[2]
    ref = re.search(rf'"{name}".*?\[ref=(\w+)\]', screen)
    aim = {"ref": ref[1]} if ref else {"target": name}
    return {"why": why, "action": {"kind": "click", **aim}} | ({"note": note} if note else {})


def _report(account: str) -> dict[str, Any]:
    hint = [int(seq) for seq in re.findall(r'^(\d+)\. click "Hint"', account, re.MULTILINE)]
    return {
        "words": "(Simulated.) A calm puzzle that took two moves, once I gave up on the hint.",
        "fun": 4,
        "clarity": 3,
        "frustration": 2,
        "would_continue": True,
        "findings": [{"title": "No hint ever comes", "severity": "major", "evidence": hint}],
    }
