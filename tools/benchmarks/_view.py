"""How soon each view of the site answers, on a month of a million events."""

import subprocess
import sys
from functools import partial
from urllib.request import ProxyHandler, build_opener

from runtally.journal import RUNS
from runtally.tools.benchmarks._journals import MODELS, write_journal, write_statement
from runtally.tools.benchmarks._read import DUCKDB, STREAMS
from runtally.tools.benchmarks._rounds import (
    Bench,
    process_seconds,
    runtally_seconds,
    seconds,
    tell,
    tell_ratio,
)

_VIEWS = (
    "/",
    "/runs",
    "/runs/run-00000",
    "/dispatches",
    "/dispatches?page=2500",
    f"/dispatches?model={MODELS[0]}&sort=cost",
    "/dispatches?from=2026-06-21&to=2026-06-21&sort=cost",
    "/dispatches?id=req_none",
    "/admissions",
    "/reconciliation",
    "/closes",
    "/closes/june",
)


def view(bench: Bench) -> None:
    write_journal(journal := bench.folder / "journal", STREAMS, bench.size(1_000_000))
    bill, files = write_statement(bench.folder), (journal / RUNS).glob("*.jsonl")
    runtally_seconds(journal, "close", bill, "--name", "june", "--author", "Ada")
    words = ["-P", "-m", "runtally.tools", "view", str(bill), "--port=0", f"--journal={journal}"]
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as site:
        try:
            assert site.stdout
            url = site.stdout.readline().split()[-1]
            sides = {path: partial(seconds, partial(_get, url + path)) for path in _VIEWS}
            for path, first in sides.items():
                tell(f"{path}, at first", [first()], " s")
            scan = partial(process_seconds, "-c", DUCKDB, *files)
            taken = bench.in_turns({**sides, "DuckDB": scan})
        finally:
            site.terminate()
    tell("DuckDB", theirs := taken.pop("DuckDB"), " s")
    for path, ours in taken.items():
        tell_ratio(f"{path} / DuckDB", ours, theirs)


def _get(url: str) -> None:
    with build_opener(ProxyHandler({})).open(url) as response:
        response.read()
