"""One call through a wrapped client, answered in a provider's shape. No socket opens."""

import json
import struct
from base64 import b64encode
from datetime import UTC, datetime
from zlib import crc32

import httpx
from msgspec.structs import replace

from runtally.drivers.capture import record
from runtally.drivers.prices import load_rates
from runtally.journal import RUNS
from runtally.projections.costs import PricedDispatch, economics, priced, tally

ANTHROPIC = "https://api.anthropic.com/v1/messages"
CHAT = "https://api.openai.com/v1/chat/completions"
RESPONSES = "https://api.openai.com/v1/responses"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/{}:generateContent"
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/{}"
OPENROUTER = "https://openrouter.ai/api/v1/chat/completions"


def answered(journal, url, body, *, model=None, headers=None, rates=None):
    """The priced dispatch. Its cost is checked against the tally's, which sums in its own way."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    pieces = [content[at : at + 37] for at in range(0, len(content), 37)]
    answer = httpx.Response(200, content=iter(pieces), headers=headers)
    with record(journal) as run:
        client = httpx.Client(transport=httpx.MockTransport(lambda _: answer))
        run.wrap(client).post(url, json={"model": model} if model else {})
    entries = [on_a_fixed_day(entry) for entry in journal.scan(RUNS.stream(run.id))]
    rates = rates or load_rates()
    [dispatch] = (item for item in priced(entries, rates) if isinstance(item, PricedDispatch))
    assert economics(tally("runs/a", entries, rates)).cost == dispatch.cost
    return dispatch


def on_a_fixed_day(event):
    """List prices change with the day."""
    return replace(event, at=datetime(2026, 12, 2, 12, tzinfo=UTC))


def message(model="claude-haiku-4-5", usage=(), **fields):
    counts = {"input_tokens": 100_000, "output_tokens": 0} | dict(usage)
    return {"type": "message", "model": model, "content": [], "usage": counts} | fields


def chat(model, usage=(), **fields):
    counts = {"prompt_tokens": 100_000, "completion_tokens": 0} | dict(usage)
    return {"model": model, "choices": [{"finish_reason": "stop"}], "usage": counts} | fields


def response(model, usage=(), **fields):
    counts = {"input_tokens": 100_000, "output_tokens": 0} | dict(usage)
    return {"model": model, "status": "completed", "output": [], "usage": counts} | fields


def generated(model, usage=(), **candidate):
    counts = {"promptTokenCount": 100_000} | dict(usage)
    candidates = [{"finishReason": "STOP"} | candidate]
    return {"modelVersion": model, "candidates": candidates, "usageMetadata": counts}


def conversed(usage=(), **fields):
    return {"usage": {"inputTokens": 100_000, "outputTokens": 0} | dict(usage)} | fields


def frame(payload, header=":event-type", value="chunk"):
    """A frame of AWS's event stream."""
    headers = bytes([len(header)]) + header.encode() + struct.pack(">BH", 7, len(value))
    headers, body = headers + value.encode(), json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    start = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return start + struct.pack(">I", crc32(start))


def invoked(events):
    return b"".join(frame({"bytes": b64encode(json.dumps(e).encode()).decode()}) for e in events)
