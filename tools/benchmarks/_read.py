"""Reading journals. Each side is a whole process, with the files in the page cache."""

import json
from functools import partial

from runtally.journal import RUNS
from runtally.tools.benchmarks._event_store import fill
from runtally.tools.benchmarks._journals import write_journal
from runtally.tools.benchmarks._rounds import (
    Bench,
    peak_megabytes,
    process_seconds,
    runtally_seconds,
    tell,
    tell_ratio,
)

STREAMS = 8

JSON_LOOP = """
import collections, json, sys
tokens = collections.Counter()
for path in sys.argv[1:]:
    for line in open(path, encoding="utf-8"):
        for usage in json.loads(line).get("usage", ()):
            tokens[usage["model"]] += usage["input"] + usage["output"]
print(tokens)
"""
DUCKDB = """
import duckdb, sys
print(duckdb.execute(
    "SELECT u.model, sum(u.input + u.output) FROM "
    "(SELECT unnest(usage) AS u FROM read_ndjson(?, columns={usage: "
    "'STRUCT(model VARCHAR, input BIGINT, output BIGINT)[]'})) GROUP BY 1", [sys.argv[1:]]
).fetchall())
"""
_EVENT_STORE = """
import pathlib, sys, uuid
from runtally.tools.benchmarks._event_store import replay
replay(pathlib.Path(sys.argv[1]), map(uuid.UUID, sys.argv[2:]))
"""


def read(bench: Bench) -> None:
    """Summing a million events, beside other ways to do it."""
    journal, database = bench.folder / "journal", bench.folder / "events.db"
    write_journal(journal, STREAMS, events := bench.size(1_000_000))
    files = sorted((journal / RUNS).glob("*.jsonl"))
    ledgers = [fill(database, map(json.loads, file.read_bytes().splitlines())) for file in files]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    tell(f"{events:,} events in {STREAMS} streams", [megabytes], " MB")
    economics = partial(runtally_seconds, journal, "economics", "--json")
    economics()
    taken = bench.in_turns(
        {
            "economics --no-cache": partial(economics, "--no-cache"),
            "economics, cached": economics,
            "a json loop": partial(process_seconds, "-c", JSON_LOOP, *files),
            "DuckDB": partial(process_seconds, "-c", DUCKDB, *files),
            "eventsourcing": partial(process_seconds, "-c", _EVENT_STORE, database, *ledgers),
        }
    )
    for name, figures in taken.items():
        tell(name, figures, " s")
    for above, below in (
        ("economics --no-cache", "a json loop"),
        ("eventsourcing", "economics --no-cache"),
        ("economics, cached", "DuckDB"),
        ("economics --no-cache", "DuckDB"),
    ):
        tell_ratio(f"time of {above} / {below}", taken[above], taken[below])
    tell("the largest process", [peak_megabytes(journal, "economics", "--no-cache")], " MB")


def streams(bench: Bench) -> None:
    """A journal of ten thousand short runs."""
    runs = bench.size(10_000)
    write_journal(bench.folder, runs, runs * 20)
    runtally_seconds(bench.folder, "economics")
    commands = ("runs", "runs --no-cache", "economics", "economics --no-cache")
    sides = {words: partial(runtally_seconds, bench.folder, *words.split()) for words in commands}
    for words, figures in bench.in_turns(sides).items():
        tell(f"{words}, on {runs:,} streams of 20 events", figures, " s")


def growth(bench: Bench) -> None:
    """Whether time is linear, and memory flat, from one million events to ten."""
    sides = {}
    for events in (bench.size(1_000_000), bench.size(10_000_000)):
        write_journal(journal := bench.folder / str(events), STREAMS, events)
        peak = peak_megabytes(journal, "economics", "--no-cache")
        tell(f"{events:,} events, the largest process", [peak], " MB")
        sides[f"{events:,} events"] = partial(
            runtally_seconds, journal, "economics", "--no-cache", "--json"
        )
    taken = bench.in_turns(sides)
    for name, figures in taken.items():
        tell(name, figures, " s")
    small, large = taken.values()
    tell_ratio("time for ten times the events", large, small)
