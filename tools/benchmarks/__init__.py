"""Benchmarks. Each runs its peers in the same run, in turns, and gives medians of ratios."""

from runtally.tools.benchmarks._journals import write_journal
