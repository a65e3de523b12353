"""Whether time is linear, and memory flat, from one million events to ten."""

from functools import partial

from runtally.tools.benchmarks._journals import write_journal
from runtally.tools.benchmarks._rounds import (
    Bench,
    peak_megabytes,
    runtally_seconds,
    tell,
    tell_ratio,
)


def run(bench: Bench) -> None:
    sides = {}
    for events in (bench.size(1_000_000), bench.size(10_000_000)):
        write_journal(journal := bench.folder / str(events), 8, events)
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
