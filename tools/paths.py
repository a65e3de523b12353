"""Paths that a person gives a command, or is given by one."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BufferedWriter
from pathlib import Path
from typing import IO

import click

from runtally.journal import BadInput, Journal
from runtally.tools.output import Pipe


def shortest(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def journal_name(journal: Journal) -> str:
    """For a reader elsewhere: its whole path, or its URL with no password and no query."""
    where = str(journal.root)
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", where) if "://" in where else os.path.abspath(where)


def typed_journal() -> str | None:
    """What --journal was given on the command line, if it was."""
    context = click.get_current_context(silent=True)
    return context.meta.get("typed_journal") if context else None


def next_command(*words: str) -> str:
    """A command to paste, which finds the same runtally and the same journal."""
    journal = ("--journal", typed) if (typed := typed_journal()) else ()
    return shlex.join((_program(), *words, *journal))


def _program() -> str:
    """In a clone it is not on PATH."""
    ours, found = Path(os.path.abspath(sys.argv[0])), shutil.which("runtally")
    if ours.name != "runtally" or (found and ours.samefile(found)):
        return "runtally"
    return shortest(ours) if os.sep in shortest(ours) else "./runtally"


def is_inside(path: Path, journal: Journal) -> bool:
    return Path(str(journal.root)).resolve() in path.resolve().parents


def check_output(path: Path, journal: Journal, inputs: Iterable[Path] = ()) -> None:
    """Refuse a place where a command's output would do harm."""
    if path.resolve().suffix == ".jsonl" and is_inside(path, journal):
        raise BadInput(f"{path} would be taken for a stream. Write it outside the journal.")
    if any(path.resolve() == read.resolve() for read in inputs):
        raise BadInput(f"{path} is what this command reads. Give the output another name.")


def replacing(
    path: Path, journal: Journal, inputs: Iterable[Path] = ()
) -> AbstractContextManager[IO[bytes]]:
    check_output(path, journal, inputs)
    return replaced(path)


@contextmanager
def replaced(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that a command was asked for. If that fails, what was there stays."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with BufferedWriter(Pipe(path, "w")) as pipe:
            yield pipe
        return
    path = path.resolve()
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
