"""The databases in a journal's `cache/`. Deleting them changes no answer."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from zlib import crc32

import msgspec
from msgspec import Struct

from runtally.drivers.reading._seen import Seen
from runtally.drivers.system import code_stamps, file_stamp, saved_prices
from runtally.journal import Journal, WriteFailed

_CODE = (
    "runtally.journal",
    "runtally.projections",
    "runtally.drivers.prices",
    "runtally.drivers.reading",
    "genai_prices",
)

_KEPT_SETTINGS = 4
_BUSY_S = 0.5
_WAIT_S = 3600  # Another process may be building it.
_CHECK_BYTES = 4
_pack = msgspec.msgpack.Encoder().encode


def open_cache(
    journal: Journal, name: str, schema: str, wait_s: float
) -> sqlite3.Connection | None:
    """None where the journal cannot be written. A database that other code made starts afresh.

    So does one that came with a copied journal, since a file's time of change cannot be copied.
    """
    folder = journal.root / "cache"
    with suppress(OSError, WriteFailed):
        if not (stamp := folder / "stamp").exists():
            journal.store_file(stamp, [])
        made = f"{(status := stamp.stat()).st_ino} {status.st_ctime_ns} {code_stamps(_CODE)}"
        path = folder / f"{name}-{sha256(made.encode()).hexdigest()[:16]}.sqlite"
        for _ in range(2):
            if not path.exists():
                for stale in folder.glob(f"{name}*"):
                    if not stale.name.startswith(path.name):
                        stale.unlink()
                journal.touch(path)
            if not os.access(path, os.W_OK):  # SQLite would open it, and fail at the first write.
                break
            try:
                return _with_tables(sqlite3.connect(path, wait_s, isolation_level=None), schema)
            except sqlite3.OperationalError:
                break
            except sqlite3.DatabaseError:  # It is not a database any more.
                path.unlink()
    return None


def open_temporary(schema: str) -> sqlite3.Connection:
    return _with_tables(sqlite3.connect("", isolation_level=None), schema)


def is_corruption(error: BaseException | None) -> bool:
    """As opposed to a full disk or a lock, for which SQLite has subclasses."""
    return type(error) is sqlite3.DatabaseError


def discard_cache(journal: Journal) -> None:
    """The next command starts new databases, and one that is running keeps those it has open."""
    with suppress(OSError):
        (journal.root / "cache" / "stamp").unlink()


def _with_tables(db: sqlite3.Connection, schema: str) -> sqlite3.Connection:
    try:
        db.executescript(schema)
    except sqlite3.Error:
        db.close()
        raise
    return db


def with_checksum(value: Struct) -> bytes:
    """Packed. It has a checksum, since a correction copies a record into the journal for good."""
    body = _pack(value)
    return crc32(body).to_bytes(_CHECK_BYTES) + body


def checked(stored: object) -> bytes:
    if type(stored) is bytes:
        body = stored[_CHECK_BYTES:]
        if crc32(body).to_bytes(_CHECK_BYTES) == stored[:_CHECK_BYTES]:
            return body
    raise sqlite3.DatabaseError("a record does not match its checksum")


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    # In short waits, since Ctrl-C cannot end one of SQLite's.
    deadline = time.monotonic() + _WAIT_S
    while not db.in_transaction:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                raise
    with db:
        yield


class Kept(Struct, array_like=True):
    """A stream's answer for the bytes `seen`, and for a long stream, its fold's state there."""

    seen: Seen
    answer: bytes
    state: bytes | None


class Answers:
    """What was worked out for each stream, under `settings`: all else that it depends on."""

    def __init__(self, journal: Journal, settings: bytes) -> None:
        self._journal, self._settings = journal, sha256(prices_version() + settings).digest()

    def load(self, streams: Sequence[str]) -> dict[str, Kept]:
        found, wanted = {}, set(streams)
        with suppress(sqlite3.Error), self._open() as db:
            query = "SELECT stream, digest, body FROM kept WHERE settings = ?"
            for stream, digest, body in db.execute(query, (self._settings,)):
                if stream in wanted and digest == self._digest(stream, body):
                    found[stream] = msgspec.msgpack.decode(body, type=Kept)
        return found

    def save(self, kept: dict[str, Kept]) -> None:
        bodies = ((stream, msgspec.msgpack.encode(each)) for stream, each in kept.items())
        rows = ((self._settings, s, self._digest(s, body), body) for s, body in bodies)
        with suppress(sqlite3.Error), self._open() as db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("REPLACE INTO kept VALUES (?, ?, ?, ?)", rows)
            latest = "SELECT settings FROM kept GROUP BY settings ORDER BY max(rowid) DESC LIMIT ?"
            db.execute(f"DELETE FROM kept WHERE settings NOT IN ({latest})", (_KEPT_SETTINGS,))
            db.execute("COMMIT")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # No sync, since each row has a digest of its own.
        schema = """PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS kept
                (settings, stream, digest, body, UNIQUE (settings, stream))"""
        if not (db := open_cache(self._journal, "summaries", schema, _BUSY_S)):
            raise sqlite3.OperationalError
        try:
            yield db
        except sqlite3.Error as error:
            if is_corruption(error):
                discard_cache(self._journal)
            raise
        finally:
            db.close()

    def _digest(self, stream: str, body: object) -> bytes | None:
        return (
            sha256(self._settings + stream.encode() + body).digest()
            if type(body) is bytes
            else None
        )


def prices_version() -> bytes:
    return ascii(file_stamp(saved_prices())).encode()
