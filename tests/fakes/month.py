"""A small month: dispatches in a journal, and statements written as providers write them."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count

from runtally.drivers.audit import reconcile
from runtally.drivers.reading import sources
from runtally.drivers.statements import Selection, read_statements
from runtally.journal.events import DispatchEnded, DispatchStarted, Prices, Rate, Usage
from runtally.projections.costs import Rates

HAIKU = "claude-haiku-4-5-20251001"
COST = ["usage_date_utc", "model", "workspace", "api_key", "token_type", "cost_usd"]
TOKENS = ["usage_date_utc", "model_version", "usage_input_tokens_no_cache", "usage_output_tokens"]
_numbers = count(1)


def catalogue(key):
    """A dollar for a million tokens in, and five for a million out."""
    if "unlisted" in key.model:
        return "it is not listed"
    prices = Prices(input=Decimal(1), cache_read=Decimal("0.1"), output=Decimal(5))
    return Rate(provider=key.provider, model=key.model, prices=(prices,), source="test prices")


def call(at="2026-06-21T12:00", input=0, output=0, *, cache_read=0, ended=(), **started):
    """One dispatch's two events. With no tokens it timed out."""
    # Not `d`, which `streams.start` numbers by itself: an id that repeats is no new call.
    name = started.setdefault("dispatch_id", f"m{next(_numbers)}")
    started = {"engine": "anthropic", "model": HAIKU} | started
    ending = {"outcome": "timeout"}
    if input or output:
        usage = Usage(input=input, cache_read=cache_read, cache_write=0, output=output)
        ending = {"outcome": "completed", "usage": (usage,), "usage_final": True}
    return [
        DispatchStarted(called_at=datetime.fromisoformat(at).replace(tzinfo=UTC), **started),
        DispatchEnded(dispatch_id=name, **ending | dict(ended)),
    ]


def record(journal, *calls, stream="runs/june"):
    with journal.writer(stream) as writer:
        writer.extend(event for events in calls for event in events)


def write_csv(path, header, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def costs(path, *rows, key="ours"):
    """A Console cost CSV of Haiku's (day of June, token type, dollars)."""
    full = ([f"2026-06-{d:02}", "Claude Haiku 4.5", "Default", key, *rest] for d, *rest in rows)
    return write_csv(path, COST, *full)


def bill(*paths, first_day=date.min, last_day=date.max, **owners):
    return read_statements(paths, Selection(first_day, last_day, owners))


def reconciled(journal, *paths, **selection):
    return reconcile(bill(*paths, **selection), sources(journal), Rates(catalogue))
