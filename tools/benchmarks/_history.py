"""What a long history costs: small jobs on top of it, one long stream, and importing it."""

import shutil
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from runtally.journal import RUNS, Journal
from runtally.journal.events import DispatchStarted
from runtally.tools.benchmarks._journals import (
    dispatch_events,
    write_journal,
    write_log,
    write_statement,
)
from runtally.tools.benchmarks._read import DUCKDB, JSON_LOOP, STREAMS
from runtally.tools.benchmarks._rounds import (
    Bench,
    peak_megabytes,
    process_seconds,
    runtally_seconds,
    tell,
    tell_ratio,
)

_FIRST = RUNS.stream("run-00000")
_LOG_LOOP = """
import collections, json, sys
tokens = collections.Counter()
for line in open(sys.argv[1], encoding="utf-8"):
    if usage := (row := json.loads(line))["usage"]:
        tokens[row["model"]] += usage["input_tokens"] + usage["output_tokens"]
print(tokens)
"""


def history(bench: Bench) -> None:
    """The same small jobs on a hundred thousand events, and on a million."""
    small, large = (_small_jobs(bench, bench.size(events)) for events in (100_000, 1_000_000))
    taken: dict[str, list[tuple[float, float]]] = {name: [] for name in small}
    for _ in range(1 + bench.rounds):
        for name, figures in taken.items():
            figures.append((small[name](), large[name]()))
    for name, ((_, first), *figures) in taken.items():
        on_small, on_large = zip(*figures, strict=True)
        tell(f"{name}, the first time", [first], " s")
        tell(f"{name}, after that", on_large, " s")
        tell_ratio(f"{name}, over a tenth of the events", on_large, on_small)


def _small_jobs(bench: Bench, events: int) -> dict[str, Callable[[], float]]:
    """Each changes the journal, or follows one that did."""
    write_journal(journal := bench.folder / str(events), STREAMS, events)
    run, fresh = partial(runtally_seconds, journal), count(STREAMS)
    call = next(dispatch_events(0))
    assert isinstance(call, DispatchStarted)
    correct = ("correct", "usage", call.dispatch_id, "--author", "Ada", "--reason", "A test")
    return {
        "import 100 rows": lambda: run("import", write_log(bench.folder / "log", next(fresh), 100)),
        "economics": partial(run, "economics", "--json"),
        "correct usage": lambda: run(*correct, "--input", 1, "--output", next(fresh)),
        "reconcile": partial(run, "reconcile", write_statement(bench.folder), "--json"),
    }


def long(bench: Bench) -> None:
    """A million events in one stream, which is still growing."""
    write_journal(journal := bench.folder / "journal", 1, bench.size(1_000_000))
    economics, events = (
        partial(runtally_seconds, journal, "economics", "--json"),
        dispatch_events(1),
    )
    economics()
    with Journal(journal).writer(_FIRST) as writer:

        def after_one_more() -> float:
            writer.append(next(events))
            return economics()

        _compare(bench, journal, {"economics after one new event": after_one_more})
    close = ("close", str(write_statement(bench.folder)), "--name", "june", "--author", "Ada")
    for words in (("verify",), ("replay", "latest", "--json"), close, ("close", "--show", "june")):
        name = " ".join(words[: 1 + ("--show" in words)])
        tell(f"the largest process of {name}", [peak_megabytes(journal, *words)], " MB")


def imports(bench: Bench) -> None:
    """A first import of half a million calls, and summing what it wrote."""
    log = write_log(bench.folder / "log.jsonl", 0, rows := bench.size(500_000))
    journal = bench.folder / "journal"

    def first_import() -> float:
        shutil.rmtree(journal, ignore_errors=True)
        return runtally_seconds(journal, "import", log)

    loop = partial(process_seconds, "-c", _LOG_LOOP, log)
    ours, theirs = bench.in_turns({"import": first_import, "loop": loop}).values()
    tell("a first import", (rows / each for each in ours), " rows a second")
    tell_ratio("time of a first import / a json loop on the log", ours, theirs)
    runtally_seconds(journal, "economics")
    _compare(bench, journal, {})


def _compare(bench: Bench, journal: Path, others: dict[str, Callable[[], float]]) -> None:
    files = list((journal / RUNS).glob("*.jsonl"))
    cold = "economics --no-cache"
    taken = bench.in_turns(
        {
            cold: partial(runtally_seconds, journal, *cold.split(), "--json"),
            "a json loop": partial(process_seconds, "-c", JSON_LOOP, *files),
            "DuckDB": partial(process_seconds, "-c", DUCKDB, *files),
            **others,
        }
    )
    for name, figures in taken.items():
        tell(name, figures, " s")
    for above, below in ((cold, "a json loop"), *((name, "DuckDB") for name in (cold, *others))):
        tell_ratio(f"time of {above} / {below}", taken[above], taken[below])
