"""Taking turns, timing, and printing a figure with its spread."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter, sleep


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    scale: float
    sample: Path | None = None

    def size(self, full: int) -> int:
        return max(round(full * self.scale), 1)

    def in_turns(
        self, sides: Mapping[str, Callable[[], float]], *, pause_s: float = 0
    ) -> dict[str, list[float]]:
        """Each side's figure for each round. The order turns, so that none always goes first."""
        names = list(sides)
        figures: dict[str, list[float]] = {name: [] for name in names}
        for number in range(self.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                if pause_s:  # Some disks throttle under a steady load.
                    sleep(pause_s * self.scale)
                figures[name].append(sides[name]())
        return figures


def seconds(work: Callable[[], object]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


def process_seconds(*words: object) -> float:
    """A whole process of this Python, from its start to its exit."""
    command = [sys.executable, "-P", *map(str, words)]
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def runtally_seconds(journal: Path, *words: object) -> float:
    return seconds(lambda: _run(_runtally(journal, *words)))


def peak_megabytes(journal: Path, *words: str) -> float:
    """The largest of the command's processes. A small parent starts it, as a fork inherits size."""
    probe = (
        "import resource, subprocess, sys\n"
        "done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)\n"
        "sys.exit(done.returncode)"
    )
    peak = int(_run([sys.executable, "-c", probe, *_runtally(journal, *words)]))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def _runtally(journal: Path, *words: object) -> list[str]:
    return [sys.executable, "-P", "-m", "runtally.tools", *map(str, (*words, "--journal", journal))]


def _run(command: list[str]) -> bytes:
    """Status 1 is an answer, such as that a bill does not match."""
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        raise RuntimeError(f"{command} failed: {done.stderr.decode()}")
    return done.stdout


def tell(what: str, figures: Iterable[float], unit: str = "") -> None:
    ordered = sorted(figures)
    low, middle, high = _short(ordered[0]), _short(median(ordered)), _short(ordered[-1])
    spread = f" ({low} to {high})" if low != high else ""
    print(f"  {what:58} {middle}{unit}{spread}", flush=True)


def tell_ratio(what: str, ours: Iterable[float], theirs: Iterable[float]) -> None:
    tell(what, (a / b for a, b in zip(ours, theirs, strict=True)), "×")


def _short(figure: float) -> str:
    return f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.3g}"
