"""Made-up logs and journals of any size. The real writer writes the journals."""

import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random

from runtally.journal import RUNS, Journal
from runtally.journal.events import DispatchEnded, DispatchStarted, Event, Usage

MODELS = ("claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-8")
_MONTH = datetime(2026, 6, 1, tzinfo=UTC)


def dispatch_events(seed: int) -> Iterator[Event]:
    """Endless calls to three models in four stages over a month. One in fifty is rate-limited."""
    random = Random(seed)
    while True:
        key, model = f"d_{random.getrandbits(64):016x}", random.choice(MODELS)
        yield DispatchStarted(
            dispatch_id=key,
            engine="anthropic",
            model=model,
            stage=random.choice(("plan", "act", "check", "report")),
            billing="api-key",
            called_at=_MONTH + timedelta(seconds=random.randrange(30 * 86400)),
        )
        if random.random() < 0.02:
            yield DispatchEnded(dispatch_id=key, outcome="error", status=429, error="Rate limited")
            continue
        usage = Usage(
            model=model,
            input=random.randrange(1, 20_000),
            cache_read=random.randrange(210_000),
            cache_write=random.randrange(2000),
            output=random.randrange(1, 2000),
        )
        yield DispatchEnded(
            dispatch_id=key,
            outcome="completed",
            status=200,
            usage=(usage,),
            usage_final=True,
            raw_usage=_as_sent(usage),
            request_id=f"req_{random.getrandbits(96):024x}",
            response_id=f"msg_{random.getrandbits(96):024x}",
            tier="standard",
            stop_reason="end_turn",
            elapsed_ms=random.randrange(300, 9000),
        )


def _as_sent(usage: Usage) -> dict[str, object]:
    """The provider's own object, which every measured dispatch keeps."""
    return {
        "input_tokens": usage.input,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write,
            "ephemeral_1h_input_tokens": 0,
        },
        "output_tokens": usage.output,
        "service_tier": "standard",
        "inference_geo": "global",
    }


def write_log(path: Path, seed: int, rows: int) -> Path:
    """The same calls, as a program would log them."""
    events = dispatch_events(seed)
    calls = zip(events, events, strict=True)
    with path.open("w") as file:
        for started, ended in islice(calls, rows):
            assert isinstance(started, DispatchStarted) and isinstance(ended, DispatchEnded)
            row = {
                "ts": str(started.called_at),
                "id": ended.response_id,
                "model": started.model,
                "stage": started.stage,
                "status": ended.status,
                "usage": ended.raw_usage,
            }
            print(json.dumps(row), file=file)
    return path


def write_statement(folder: Path) -> Path:
    """A month's bill, which need not match."""
    days = (f"2026-06-{day:02},claude-haiku-4-5,token,100.00\n" for day in range(1, 31))
    (path := folder / "bill.csv").write_text(
        "usage_date_utc,model,cost_type,cost_usd\n" + "".join(days)
    )
    return path


def write_journal(root: Path, streams: int, events: int) -> None:
    each = max(events // streams // 2 * 2, 2)
    with ProcessPoolExecutor() as pool:
        list(pool.map(_write, [root] * streams, range(streams), [each] * streams))


def _write(root: Path, number: int, events: int) -> None:
    source = islice(dispatch_events(number), events)
    with Journal(root).writer(RUNS.stream(f"run-{number:05}")) as writer:
        while batch := list(islice(source, 20_000)):
            writer.extend(batch)
