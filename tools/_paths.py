"""Paths that a person gives a command, or is given by one."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from runtally.journal import BadInput, Journal


def shortest(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def program() -> str:
    """How to run this runtally again. In a clone it is not on PATH."""
    ours, found = Path(os.path.abspath(sys.argv[0])), shutil.which("runtally")
    if ours.name != "runtally" or (found and ours.samefile(found)):
        return "runtally"
    return shortest(ours) if os.sep in shortest(ours) else "./runtally"


@contextmanager
def replacing(path: Path, journal: Journal) -> Iterator[IO[bytes]]:
    """Write a file that a command was asked for. If that fails, what was there stays."""
    path = path.resolve()
    if path.suffix == ".jsonl" and Path(str(journal.root)).resolve() in path.parents:
        raise BadInput(f"{path} would be taken for a stream. Write it outside the journal.")
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            yield file
        return
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
