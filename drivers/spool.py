"""A sorted list that may be larger than memory, in a temporary SQLite database.

SQLite keeps it in memory while it is small. After that it uses a file that has no name, which
nobody else can open and which goes with the process.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar
from weakref import finalize

from runtally.journal import WriteFailed

T = TypeVar("T")

_BATCH = 1000
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -6000;
CREATE TABLE items (key TEXT UNIQUE, seq INTEGER, step INTEGER, value BLOB);
CREATE INDEX in_order ON items (seq, key IS NULL);
"""
_PUT = (
    "INSERT INTO items VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
)
_IN_ORDER = "SELECT seq, step, value FROM items ORDER BY seq, key IS NULL, rowid"


class DiskSpool(Generic[T]):
    """The `Spool` of `projections/replay`."""

    def __init__(self, encode: Callable[[T], bytes], decode: Callable[[bytes], T]) -> None:
        self._encode, self._decode = encode, decode
        self._waiting: list[tuple[str | None, int, int, bytes]] = []
        with _temporary_file():
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.executescript(_SCHEMA)
        finalize(self, self._database.close)

    def put(self, key: str | None, seq: int, step: int, value: T) -> None:
        self._waiting.append((key, seq, step, self._encode(value)))
        if len(self._waiting) >= _BATCH:
            self._flush()

    def remove(self, key: str) -> None:
        self._flush()
        with _temporary_file():
            self._database.execute("DELETE FROM items WHERE key = ?", (key,))

    def __iter__(self) -> Iterator[tuple[int, int, T]]:
        self._flush()
        with _temporary_file():
            for seq, step, value in self._database.execute(_IN_ORDER):
                yield seq, step, self._decode(value)

    def _flush(self) -> None:
        if self._waiting:
            with _temporary_file():
                self._database.executemany(_PUT, self._waiting)
            self._waiting.clear()


@contextmanager
def _temporary_file() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise WriteFailed(
            f"Cannot keep a long timeline in a temporary file ({error}). "
            "Set TMPDIR to a folder that has free space."
        ) from error
