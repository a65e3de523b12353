"""A journal of ten thousand short runs."""

from functools import partial

from runtally.tools.benchmarks._journals import write_journal
from runtally.tools.benchmarks._rounds import Bench, runtally_seconds, tell


def run(bench: Bench) -> None:
    streams = bench.size(10_000)
    write_journal(bench.folder, streams, streams * 20)
    runtally_seconds(bench.folder, "economics")
    commands = ("runs", "runs --no-cache", "economics", "economics --no-cache")
    sides = {words: partial(runtally_seconds, bench.folder, *words.split()) for words in commands}
    for words, figures in bench.in_turns(sides).items():
        tell(f"{words}, on {streams:,} streams of 20 events", figures, " s")
