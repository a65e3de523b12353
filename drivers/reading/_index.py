"""The journal's index: each dispatch by its id and its response's id, and each row that it knows.

It is kept up as the summaries are, from where it left off in each stream that has only grown. Where
the journal cannot be written, it is built afresh in a temporary file.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self

from msgspec import json, msgpack

from runtally.drivers.reading._cache import (
    checked,
    open_cache,
    open_temporary,
    with_checksum,
    writing,
)
from runtally.drivers.reading._mirror import OPEN_S, Mirror, Position
from runtally.drivers.reading._seen import BLOCK_BYTES, Look, look_at
from runtally.drivers.reading._sources import Source, has_its_hash, source_in, sources
from runtally.drivers.reading._spans import Until, step_on
from runtally.journal import (
    CLOSES,
    BadInput,
    DamagedJournal,
    Entry,
    Journal,
    Writer,
    synced_head,
)
from runtally.journal.events import Event, StreamArchived
from runtally.projections.records import Kind, Record, RecordFold

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 20000;
    PRAGMA cache_size = -32000;
    CREATE TABLE IF NOT EXISTS streams (name PRIMARY KEY, position);
    CREATE TABLE IF NOT EXISTS records (
        id, stream, kind, response, shape, at, body, UNIQUE (id, stream)
    );
    CREATE INDEX IF NOT EXISTS responses ON records (response, at) WHERE response IS NOT NULL;
    CREATE INDEX IF NOT EXISTS shapes ON records (shape, at) WHERE shape IS NOT NULL;
    PRAGMA busy_timeout = 200;
"""
_PUT = """
    INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id, stream) DO UPDATE
    SET kind = excluded.kind, response = excluded.response, shape = excluded.shape,
        at = excluded.at, body = excluded.body
    WHERE kind < excluded.kind OR (? /* Record.amends */ AND kind = excluded.kind)
"""
# Of the calls that share a relay's one id, only those nearest in time can be the same call.
_NEAREST = "SELECT * FROM (SELECT body FROM records WHERE response = ?1 AND at {} LIMIT 10)"
_NEIGHBOURS = (
    f"{_NEAREST.format('<= ?2 ORDER BY at DESC')} UNION ALL {_NEAREST.format('> ?2 ORDER BY at')}"
)
_BATCH = 2000
_unpack = msgpack.Decoder(Record).decode


def _decode(stored: object) -> Record:
    return _unpack(checked(stored))


class Indexed(Position):
    """If `settled`, all that was read came from the disk itself."""

    fold: RecordFold
    settled: bool


class Records:
    """Records in a database; by default a temporary one."""

    def __init__(self, db: sqlite3.Connection | None = None) -> None:
        self._db = db or open_temporary(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._db.close()

    def with_id(self, name: str) -> list[Record]:
        found = self._db.execute("SELECT body FROM records WHERE id = ?", (name,)).fetchall()
        return [_decode(body) for (body,) in found]

    def near(self, response: str, at: datetime) -> list[Record]:
        """Those with this `Record.response`, from about that time."""
        found = self._db.execute(_NEIGHBOURS, (response, at.timestamp())).fetchall()
        return [_decode(body) for (body,) in found]

    def shaped(self, shape: str, at: datetime, within: timedelta) -> list[Record]:
        """Those with this `Record.shape`, from about that time."""
        query = "SELECT body FROM records WHERE shape = ? AND at BETWEEN ? AND ? LIMIT 1000"
        found = self._db.execute(
            query, (shape, (at - within).timestamp(), (at + within).timestamp())
        )
        return [_decode(body) for (body,) in found]

    def has_shapes(self) -> bool:
        query = "SELECT 1 FROM records WHERE shape IS NOT NULL LIMIT 1"
        return self._db.execute(query).fetchone() is not None

    def put(self, records: Iterable[Record]) -> None:
        def row(r: Record) -> tuple[object, ...]:
            at = r.dispatch.at.timestamp() if r.dispatch else None
            return r.id, r.stream, int(r.kind), r.response, r.shape, at, with_checksum(r), r.amends

        self._db.executemany(_PUT, map(row, records))


class Index(Mirror[Indexed], Records):
    def __init__(self, journal: Journal, on_slow: Callable[[int], object] | None = None) -> None:
        super().__init__(journal, on_slow)
        there = journal.root.is_dir()
        Records.__init__(self, open_cache(journal, "index", _SCHEMA, OPEN_S) if there else None)
        self.positions: dict[str, Indexed] = {}

    def refresh(self, only: Sequence[str] | None = None, *, hash_all: bool = True) -> Self:
        """Catch up with the journal, or `only` with those streams.

        Without `hash_all`, a stream that has not become shorter is taken only to have grown.
        """
        journal = self._journal
        if only is None:
            every = sources(journal) if journal.root.is_dir() else []
            streams = [source for source in every if not CLOSES.holds(source.stream)]
        else:
            streams = [source_in(journal, name) for name in only]
        with writing(self._db):
            self.positions |= self._catch_up(streams, self._stored(only), hash_all=hash_all)
        return self

    def writer(self, stream: str) -> Writer:
        """One that does not verify again what the index has just verified."""
        known = self.positions.get(stream)
        sound = known and known.settled and not (known.fold.damage or known.fold.later_format)
        return self._journal.writer_from(stream, known.head if known and sound else None)

    def add(self, stream: str, writer: Writer, stored: Sequence[Event]) -> None:
        """Take in events that `writer` has just appended, without reading them back."""
        with writing(self._db):
            position, head = self._stored([stream]).get(stream), synced_head(writer)
            follows = position and stored and position.head.seq == stored[0].seq - 1
            if position and position.seen and follows and head.seq == stored[-1].seq:
                look = Look(self._journal.path(stream), position.seen, head.offset, hash_all=False)
                [(seen, goes_on)] = look_at([look])
                if goes_on:  # Otherwise the new digests would vouch for an edit.
                    self.put(filter(None, map(position.fold.step, stored)))
                    position.head, position.seen, position.settled = head, seen, True
                    self._save(position)
                    self.positions[stream] = position
                    return
        self.refresh([stream])

    def _look(self, source: Source, position: Indexed, hash_all: bool) -> Look:
        before, size = position.seen, source.size()
        if size != (before.size if before else 0):
            # After a failed sync, the system's cache can show bytes that the disk does not have.
            # A writer may pass over only what the disk has. Short streams are not worth that.
            offset = position.head.offset if position.settled else 0
            position.settled = False
            if size > BLOCK_BYTES:
                with suppress(BadInput):
                    size, position.settled = self._journal.settle(source.stream, offset), True
        return Look(source.path, before, size, hash_all)

    def _start(self, stream: str) -> Indexed:
        return Indexed(RecordFold(stream), settled=False)

    def _is_damaged(self, position: Indexed) -> bool:
        return bool(position.fold.damage)

    def _read(self, source: Source, position: Indexed, until: Until) -> None:
        waiting: list[Record] = []

        def step(entry: Entry) -> None:
            if record := position.fold.step(entry):
                waiting.append(record)
                if len(waiting) >= _BATCH:
                    self.put(waiting)
                    waiting.clear()
            elif isinstance(entry, StreamArchived) and entry.ids:
                self.put(self._archived(source.stream, entry.head.stream, entry.ids))

        step_on(source, position.head, step, until)
        self.put(waiting)

    def _archived(self, record: str, stream: str, name: str) -> Iterator[Record]:
        path = self._journal.evidence_path(name)
        if not (path.is_file() and has_its_hash(self._journal, path)):
            raise DamagedJournal(
                f"evidence/{name} is missing or changed, so archived rows could be counted "
                "again. Restore it from a backup."
            )
        decode = json.Decoder(tuple[str, str | None]).decode
        with path.open("rb") as file:
            for row, holder in map(decode, file):
                yield Record(record, row, Kind.MERGED, holder=holder or stream)

    def _save(self, position: Indexed) -> None:
        self.put(position.fold.pause())
        row = position.fold.stream, with_checksum(position)
        self._db.execute("REPLACE INTO streams VALUES (?, ?)", row)

    def _stored(self, only: Sequence[str] | None) -> dict[str, Indexed]:
        query, decode = "SELECT name, position FROM streams", msgpack.Decoder(Indexed).decode
        if only is None:
            rows = self._db.execute(query).fetchall()
        else:
            rows = [
                row for name in only for row in self._db.execute(f"{query} WHERE name = ?", (name,))
            ]
        return {name: decode(checked(position)) for name, position in rows}

    def _forget(self, stream: str) -> None:
        self._db.execute("DELETE FROM records WHERE stream = ?", (stream,))
        self._db.execute("DELETE FROM streams WHERE name = ?", (stream,))
