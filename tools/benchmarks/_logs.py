"""A folder of Claude Code's logs, against the `ccusage` on the PATH."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from runtally.tools.benchmarks._rounds import Bench, runtally_seconds, seconds, tell, tell_ratio

_IDS = re.compile(rb'"(msg_|req_|sessionId": ?")')


def logs(bench: Bench) -> None:
    """200 MB: a first import and `economics`, and both again after one more call."""
    home, journal, calls = bench.folder / "home", bench.folder / "journal", count(10**6)
    last = _write_folder(folder := home / ".claude" / "projects", bench)

    def again() -> float:
        return runtally_seconds(journal, "import", folder) + runtally_seconds(journal, "economics")

    def first() -> float:
        shutil.rmtree(journal, ignore_errors=True)
        return again()

    def after_one_more() -> float:
        with last.open("a") as file:
            file.write(_answer(next(calls), 0))
        return again()

    sides = {"a first import and economics": first, "both, after one more call": after_one_more}
    if ccusage := shutil.which("ccusage"):
        command = [ccusage, "claude", "daily", "--offline", "--json"]
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        sides["ccusage"] = lambda: seconds(lambda: subprocess.check_output(command, env=env))
    first()
    taken = bench.in_turns(sides)
    for name, figures in taken.items():
        tell(name, figures, " s")
        if ccusage and name != "ccusage":
            tell_ratio(f"time of {name} / ccusage", figures, taken["ccusage"])


def _write_folder(folder: Path, bench: Bench) -> Path:
    """Copies of the sample, each with ids of its own. Gives the last file."""
    found = sorted(bench.sample.rglob("*.jsonl")) if bench.sample else []
    sample = [path.read_bytes() for path in found] or ["".join(_session()).encode()]
    left, numbers = bench.size(200_000_000), count()
    while True:
        copy, place = divmod(number := next(numbers), len(sample))
        (path := folder / f"project-{copy % 10}" / f"{number}.jsonl").parent.mkdir(
            parents=True, exist_ok=True
        )
        left -= path.write_bytes(_IDS.sub(rb'"\g<1>%04d' % copy, sample[place]))
        if left <= 0:
            return path


def _session() -> Iterator[str]:
    """As in real logs, a call takes two rows and 18 KB, of which most is the tools' output."""
    for call in range(45):
        yield from (_answer(call, block) for block in range(2))
        yield from [_row("progress", data={"type": "hook_progress", "command": "x" * 300})] * 8
        yield _row("user", message={"role": "user", "content": "A line of a file.\n" * 600})


def _answer(call: int, block: int) -> str:
    usage = {"input_tokens": 3, "cache_read_input_tokens": 80_000 + call, "output_tokens": 200}
    message = {
        "id": f"msg_{call:024}",
        "model": "claude-haiku-4-5",
        "content": [{"type": "text", "text": f"Part {block} of an answer. " * 40}],
        "stop_reason": "end_turn",
        "usage": usage | {"cache_creation_input_tokens": 2000},
    }
    return _row("assistant", message=message, requestId=f"req_{call:024}")


def _row(kind: str, **fields: object) -> str:
    row = {"type": kind, "parentUuid": None, "sessionId": "s", "cwd": "game", "version": "2.1.0"}
    whole = row | {"timestamp": "2026-06-10T10:00:00.000Z"} | fields
    return json.dumps(whole, separators=(",", ":")) + "\n"
