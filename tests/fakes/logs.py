"""Other programs' logs: a sample of each format with invented values, and rows to build more."""

import json
from pathlib import Path

from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.prices import load_rates
from runtally.projections.costs import dispatches, economics, tally

SAMPLES = Path(__file__).parents[1] / "drivers" / "logs" / "files"
AT = "2026-06-10T10:00:00Z"


def sample(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text().splitlines()]


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return path


def load(journal, *paths, **flags):
    return import_log(journal, paths, ImportOptions(**flags))


def calls_in(journal):
    return [call for stream in journal.streams() for call in dispatches(journal.read(stream))]


def outputs(journal):
    return sorted(sum(line.output for line in call.ended.usage) for call in calls_in(journal))


def costs_in(journal):
    """Each stream's."""
    return [economics(tally(s, journal.read(s), load_rates())).cost for s in journal.streams()]


def answer(number, got=100, *, stop="end_turn", session="s1", **row):
    """A row of Claude Code's log."""
    usage = {"input_tokens": 1000 + number, "output_tokens": got, "cache_read_input_tokens": 0}
    message = {"id": f"msg_{number:024}", "model": "claude-haiku-4-5", "stop_reason": stop}
    return {
        "type": "assistant",
        "timestamp": AT,
        "sessionId": session,
        "message": message | {"usage": usage},
    } | row
