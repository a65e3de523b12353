"""Removing the files that a crash left in one of the host's folders."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def remove_strays(folder: Path, pattern: str, wanted: Iterable[Path]) -> None:
    """Only names that the host gives: the journal may be a folder that holds other work too."""
    for stray in {*folder.glob(pattern), *folder.glob(".*.partial")}.difference(wanted):
        with suppress(OSError):  # The next start tries again.
            stray.unlink()
