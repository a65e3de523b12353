"""Long logs are read by forks. Each case runs in a process of its own, with no threads."""

import json
import subprocess
import sys

import pytest

from runtally.journal import Journal
from runtally.projections.costs import dispatches

IMPORT = """
import os, sys
from runtally.drivers.reading import _workers
from runtally.tools.cli import main
_workers.MIN_POOL_BYTES, _workers.usable_cores = int(sys.argv.pop(1)), lambda: 2
os.register_at_fork(after_in_parent=lambda: print("forked", file=sys.stderr))
if sys.argv.pop(1) == "die":
    os.register_at_fork(after_in_child=lambda: os._exit(9))
sys.exit(main())
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")


def row(n, **more):
    usage = {"input_tokens": n, "output_tokens": 5, **more}
    found = {
        "ts": "2026-06-21T10:00:00Z",
        "model": "gpt-4o",
        "stage": "é" * (n % 3),
        "usage": usage,
    }
    return json.dumps(found, ensure_ascii=False)


def imported(log, journal, min_bytes, fate="live"):
    words = [str(min_bytes), fate, "import", log, "--json", "--journal", journal]
    done = subprocess.run([sys.executable, "-P", "-c", IMPORT, *words], capture_output=True)
    read = Journal(journal)
    calls = [
        (d.started.dispatch_id, d.started.stage, d.ended.usage)
        for s in read.streams()
        for d in dispatches(read.read(s))
    ]
    return done, calls


@pytest.mark.parametrize(
    ("last", "status", "count"), [(row(0), 0, 2501), (row(0, odd_cache_tokens=3), 2, 1999)]
)
def test_reading_ahead_gives_the_same_calls_and_errors(tmp_path, last, status, count):
    lines = [*map(row, range(1, 2501)), "{broken", last]
    (log := tmp_path / "log.jsonl").write_text("\n".join(lines) + "\n")
    plain, plain_calls = imported(log, tmp_path / "plain", 1 << 60)
    ahead, ahead_calls = imported(log, tmp_path / "ahead", 0)
    assert b"forked" in ahead.stderr and b"forked" not in plain.stderr
    assert ahead.returncode == plain.returncode == status
    assert ahead_calls == plain_calls and len(ahead_calls) >= count
    for key in ("rows", "unreadable", "error"):
        assert json.loads(ahead.stdout).get(key) == json.loads(plain.stdout).get(key)


def test_a_folder_is_shared_out_and_its_files_are_taken_in_order(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name, count in enumerate([1100, 1, 0, 3, 2]):
        (logs / f"{name}.jsonl").write_text("".join(f"{row(9 * n + name)}\n" for n in range(count)))
    (logs / "3.jsonl").write_text(f"{row(3)}\n{row(0, odd_cache_tokens=3)}\n")
    plain, plain_calls = imported(logs, tmp_path / "plain", 1 << 60)
    ahead, ahead_calls = imported(logs, tmp_path / "ahead", 0)
    assert ahead.stderr.count(b"forked") == 2
    assert ahead_calls == plain_calls and len(ahead_calls) == 1104
    for key in ("rows", "unreadable", "files"):
        assert json.loads(ahead.stdout)[key] == json.loads(plain.stdout)[key]


def test_a_reader_that_dies_is_an_error_and_not_the_end_of_the_log(tmp_path):
    (log := tmp_path / "log.jsonl").write_text(row(1) + "\n")
    done, calls = imported(log, tmp_path / "journal", 0, "die")
    assert json.loads(done.stdout)["error"]["code"] == "worker_failed" and not calls
