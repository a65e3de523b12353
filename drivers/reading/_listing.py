"""Every dispatch with its cost, in a database that can be filtered and sorted.

It is kept up as the index is, and is apart from it because it depends on the rates.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import cache
from typing import NamedTuple, Self

from msgspec import field, msgpack

from runtally.drivers.reading._cache import (
    checked,
    open_cache,
    open_temporary,
    prices_version,
    with_checksum,
    writing,
)
from runtally.drivers.reading._mirror import OPEN_S, Mirror, Position
from runtally.drivers.reading._sources import Source, runs_named, sources
from runtally.drivers.reading._spans import Until, step_on
from runtally.journal import RUNS, Journal
from runtally.journal.events import RateRecorded
from runtally.projections import costs
from runtally.projections.costs import ExportRow, PricedDispatch, Rates, StreamSums
from runtally.projections.listing import NO_ID, Query, terms_of
from runtally.projections.money import Cost

# Many dispatches share one set of terms, so that a filter reads the few sets and not them.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -32000;
    CREATE TABLE IF NOT EXISTS streams (name PRIMARY KEY, settings, position);
    CREATE TABLE IF NOT EXISTS kinds (
        number INTEGER PRIMARY KEY, stream, terms, UNIQUE (stream, terms)
    );
    CREATE TABLE IF NOT EXISTS calls (
        stream, id, kind, at, usd, exact, request, response, body, UNIQUE (stream, id)
    );
    PRAGMA busy_timeout = 200;
"""
_INDEXES = {
    "by_time": "(at, kind, usd, exact)",
    "by_cost": "(usd DESC, at, kind)",
    "by_request": "(request) WHERE request NOT NULL",
    "by_response": "(response) WHERE response NOT NULL",
}
_PUT = "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_WITH_ID = """
    SELECT rowid FROM calls WHERE stream IN (SELECT name FROM streams) AND id = ?
    UNION SELECT rowid FROM calls WHERE request = ? UNION SELECT rowid FROM calls WHERE response = ?
"""
_ORDERS = {"time": "at", "cost": "usd DESC, at"}
_decode = msgpack.Decoder(ExportRow).decode


class _Listed(Position):
    sums: StreamSums
    pairing: costs.Pairing = field(default_factory=costs.Pairing)
    recorded: list[RateRecorded] = field(default_factory=list)


class Matches(NamedTuple):
    """`cost` is summed as floats, to be shown rounded."""

    dispatches: int
    cost: Cost


class Listing(Mirror[_Listed]):
    """The dispatches that `economics` counts, as they stood when it was entered."""

    def __init__(
        self, journal: Journal, rates: Rates, on_slow: Callable[[int], object] | None = None
    ) -> None:
        super().__init__(journal, on_slow)
        self._rates, self._streams = rates, sources(journal)
        self._settings = prices_version() + msgpack.encode(rates.own)
        self._db = open_cache(journal, "listing", _SCHEMA, OPEN_S) or open_temporary(_SCHEMA)
        self._sums, self._counted = StreamSums(), set[str]()

    def __enter__(self) -> Self:
        try:
            while not self._db.in_transaction:
                with writing(self._db):
                    parts = self._refresh()
                self._db.execute("BEGIN")
                others = "SELECT 1 FROM streams WHERE settings != ?"
                if self._db.execute(others, (self._settings,)).fetchone():
                    self._db.rollback()  # A command with other rates came in between.
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        self._counted = {part.stream for part in self._sums.absorb(parts)}
        return self

    @property
    def left_out(self) -> dict[str, int]:
        return self._sums.left_out

    def rows(self, query: Query, limit: int | None = None, skip: int = 0) -> Iterator[ExportRow]:
        """By time, or the dearest first and those of unknown cost last."""
        where, values = self._where(query)
        order = f"ORDER BY {_ORDERS[query.sort]} LIMIT ? OFFSET ?"
        places = f"SELECT rowid FROM calls WHERE {where} {order}"
        for place in self._db.execute(places, [*values, -1 if limit is None else limit, skip]):
            [body] = self._db.execute("SELECT body FROM calls WHERE rowid = ?", place).fetchone()
            yield _decode(checked(body))

    def matches(self, query: Query) -> Matches:
        where, values = self._where(query)
        sums = f"SELECT count(*), sum(usd), min(exact) FROM calls WHERE {where}"
        count, usd, exact = self._db.execute(sums, values).fetchone()
        if count and usd is None:
            return Matches(count, Cost(None, "unknown"))
        whole = exact != 0 and not self._sums.partial
        return Matches(
            count, Cost(Decimal(f"{usd or 0:.9f}"), "complete" if whole else "lower_bound")
        )

    def _where(self, query: Query) -> tuple[str, list[object]]:
        days = zip((query.first_day, query.last_day), (time.min, time.max), strict=True)
        values: list[object] = [datetime.combine(*each, UTC).timestamp() for each in days]
        # With a plus, SQLite goes down the costs, and need not sort a month's calls.
        by_time = query.sort == "time" or query.first_day == query.last_day
        where = f"{'' if by_time else '+'}at BETWEEN ? AND ?"
        kinds = self._db.execute("SELECT number, stream, terms FROM kinds").fetchall()
        streams = self._counted
        if query.run:
            streams = streams & {source.stream for source in runs_named(self._journal, query.run)}
        fits = cache(lambda terms: query.fits(terms.split("\n")))
        fitting = [n for n, stream, terms in kinds if stream in streams and fits(terms)]
        if len(fitting) < len(kinds):
            where += f" AND kind IN ({','.join(map(str, fitting))})"
        if query.id == NO_ID:
            where += " AND response IS NULL"
        elif query.id:
            where, values = f"{where} AND rowid IN ({_WITH_ID})", [*values, *[query.id] * 3]
        return where, values

    def _refresh(self) -> list[StreamSums]:
        query = "SELECT name, position FROM streams WHERE settings = ?"
        rows = self._db.execute(query, (self._settings,)).fetchall()
        decode = msgpack.Decoder(_Listed).decode
        if not (stored := {name: decode(checked(position)) for name, position in rows}):
            # Sorting once at the end is much faster than keeping the indexes up row by row.
            for name in _INDEXES:
                self._db.execute(f"DROP INDEX IF EXISTS {name}")
            for table in ("calls", "kinds", "streams"):
                self._db.execute(f"DELETE FROM {table}")
        positions = self._catch_up(self._streams, stored)
        for name, columns in _INDEXES.items():
            self._db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON calls {columns}")
        return [position.sums for position in positions.values()]

    def _start(self, stream: str) -> _Listed:
        return _Listed(StreamSums(stream=stream))

    def _is_damaged(self, position: _Listed) -> bool:
        return bool(position.sums.left_out["damaged"])

    def _read(self, source: Source, position: _Listed, until: Until) -> None:
        put = self._putter(position.sums)
        stream = costs.DispatchStream(self._rates, put)
        stream.pairing, stream.recorded = position.pairing, position.recorded
        step_on(source, position.head, stream.step, until)
        for dispatch in stream.unfinished():
            put(dispatch)

    def _save(self, position: _Listed) -> None:
        row = position.sums.stream, self._settings, with_checksum(position)
        self._db.execute("REPLACE INTO streams VALUES (?, ?, ?)", row)

    def _putter(self, sums: StreamSums) -> Callable[[costs.Item], None]:
        stream, run, kinds = sums.stream, RUNS.id_of(sums.stream), dict[object, int]()

        def put(item: costs.Item) -> None:
            if not isinstance(item, PricedDispatch):
                return sums.note(item)
            started, key = item.started, (stream, item.started.dispatch_id)
            if item.sign < 0:
                self._db.execute("DELETE FROM calls WHERE stream = ? AND id = ?", key)
                return None
            row = costs.export_row(costs.Exported(run, item, ()))
            models = tuple(usage.model for usage in item.ended.usage)
            alike = (
                started.engine,
                started.billing,
                started.model,
                models,
                row.labels,
                row.dispatch_class,
            )
            if alike not in kinds:
                kinds[alike] = self._number_of(stream, terms_of(item, self._rates.rules))
            usd = None if row.usd is None else float(row.usd)
            facts = kinds[alike], row.at.timestamp(), usd, row.basis == "complete"
            self._db.execute(
                _PUT, (*key, *facts, row.request_id, row.response_id, with_checksum(row))
            )
            return None

        return put

    def _number_of(self, stream: str, terms: list[str]) -> int:
        row = stream, "\n".join(terms)
        self._db.execute("INSERT OR IGNORE INTO kinds (stream, terms) VALUES (?, ?)", row)
        query = "SELECT number FROM kinds WHERE stream = ? AND terms = ?"
        return int(self._db.execute(query, row).fetchone()[0])

    def _forget(self, stream: str) -> None:
        for table, column in (("calls", "stream"), ("kinds", "stream"), ("streams", "name")):
            self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (stream,))
