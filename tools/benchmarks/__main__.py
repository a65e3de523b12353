import os
import platform
import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from runtally.tools.benchmarks._append import append
from runtally.tools.benchmarks._capture import capture
from runtally.tools.benchmarks._gateway import gateway
from runtally.tools.benchmarks._history import history, imports, long
from runtally.tools.benchmarks._logs import logs
from runtally.tools.benchmarks._page import page
from runtally.tools.benchmarks._read import growth, read, streams
from runtally.tools.benchmarks._rounds import Bench
from runtally.tools.benchmarks._view import view

SUITES = {
    suite.__name__: suite
    for suite in (
        append,
        read,
        long,
        history,
        imports,
        logs,
        view,
        capture,
        gateway,
        streams,
        page,
        growth,
    )
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--rounds", default=7, show_default=True, help="Turns that each side takes.")
@click.option("--scale", default=1.0, show_default=True, help="Multiplies every size.")
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False), help="On the disk to measure."
)
@click.option(
    "--sample",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="For `logs`: Claude Code logs to copy, in place of invented ones.",
)
def main(
    suites: tuple[str, ...], rounds: int, scale: float, folder: str | None, sample: Path | None
) -> None:
    """Run the named benchmarks, or all but `growth`, which writes 6 GB."""
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}; median (least to most) of {rounds} rounds"
    )
    for suite in suites or [name for name in SUITES if name != "growth"]:
        print(f"\n{suite}")
        with TemporaryDirectory(prefix="runtally-benchmark-", dir=folder) as scratch:
            SUITES[suite](Bench(Path(scratch), rounds, scale, sample))


if __name__ == "__main__":
    main()
