"""What the journal already holds, in a temporary database so that memory stays flat."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from runtally.drivers.imports._rows import LogFile, LogRow, digest
from runtally.drivers.reading import Source
from runtally.journal import DamagedJournal, Problem, events
from runtally.projections.costs import Dispatch, Pairing

ROW_PREFIX = "i_"
_PROVIDERS_IDS = ("msg_", "resp_", "chatcmpl-", "gen-")
_UNIQUE_ID_CHARS = 16
_decode = msgspec.json.Decoder(Dispatch).decode


class JournalledCall(NamedTuple):
    stream: str
    dispatch: Dispatch


class _Name(NamedTuple):
    chain: bytes
    link: bytes

    @property
    def key(self) -> str:
        return ROW_PREFIX + self.link.hex()


class Index:
    def __init__(self) -> None:
        self.streams: dict[str | None, str] = {}  # by the first row of each file that they read
        self.has_imports = False
        self.open: set[str] = set()
        self.rejected: dict[str, dict[str, events.LineRejected]] = defaultdict(dict)
        self.lost: Counter[str] = Counter()
        self.half_written: dict[str, str] = {}  # the stream of each start that lacks its end
        self._db = sqlite3.connect("")
        self._db.executescript("""
            CREATE TABLE rows (key PRIMARY KEY, counted) WITHOUT ROWID;
            CREATE TABLE chains (key PRIMARY KEY, link) WITHOUT ROWID;
            CREATE TABLE calls (key PRIMARY KEY, stream, dispatch) WITHOUT ROWID;
        """)

    def close(self) -> None:
        self._db.close()

    def load(self, source: Source) -> None:
        stream, pairing, imported = source.stream, Pairing(), False
        for entry in source.scan():
            if isinstance(entry, Problem):
                if imported and entry.is_damage:
                    raise DamagedJournal(
                        f"{entry}. Nothing was imported, since rows could be counted twice; "
                        "run `runtally verify`."
                    )
                continue
            imported |= isinstance(entry, events.RunStarted) and entry.kind == "import"
            for dispatch in pairing.step(entry):
                if dispatch.sign > 0:
                    self.hold(stream, dispatch)
            if imported:
                self.step(stream, entry)
        self.has_imports |= imported
        for dispatch in pairing.unfinished():
            if imported:
                self.half_written[dispatch.started.dispatch_id] = stream
            else:
                self.hold(stream, dispatch)

    def step(self, stream: str, event: events.Event) -> None:
        match event:
            case events.RowMerged(row=row):
                self._know(row)
            case events.LineRejected(row=row):
                self._know(row, counted=False)
                self.rejected[stream][row] = event
            case events.LineRestored(row=row):
                self.rejected[stream].pop(row, None)
            case events.LossRecorded(lines=lines, to_damage=False):
                self.lost[stream] += lines
            case events.SourceOpened(first_row=first_row):
                self.streams.setdefault(first_row, stream)
            case events.RunStarted():
                self.open.add(stream)
            case events.RunEnded():
                self.open.discard(stream)

    def hold(self, stream: str, dispatch: Dispatch) -> None:
        started, response_id = dispatch.started, dispatch.ended.response_id
        imported = started.dispatch_id.startswith(ROW_PREFIX)
        if imported:
            self._know(started.dispatch_id)
        if response_id or (imported and started.stage):
            key = _scoped(stream, response_id) if response_id else started.dispatch_id
            row = (key, stream, msgspec.json.encode(dispatch))
            self._db.execute("REPLACE INTO calls VALUES (?, ?, ?)", row)

    def knows(self, row: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM rows WHERE key = ?", (row,)).fetchone())

    def counted(self, row: str) -> bool:
        """Known as a call, and not as a line that could not be read."""
        query = "SELECT 1 FROM rows WHERE key = ? AND counted"
        return bool(self._db.execute(query, (row,)).fetchone())

    def response(self, stream: str, response_id: str | None) -> JournalledCall | None:
        return self.attempt(_scoped(stream, response_id)) if response_id else None

    def attempt(self, key: str) -> JournalledCall | None:
        found = self._db.execute("SELECT * FROM calls WHERE key = ?", (key,)).fetchone()
        return JournalledCall(found[1], _decode(found[2])) if found else None

    def named_rows(self, log: LogFile) -> Iterator[tuple[str, LogRow]]:
        """Each row with its id, which covers the earlier rows with the same content or response id.

        So equal rows in one file each count, and a file that is read again gives the same ids.
        """
        self._db.execute("DELETE FROM chains")
        for row in log.rows():
            response_id = row.call.ended.response_id if row.call else None
            name = self._name(log.stage, row.digest, response_id)
            if row.aliases and self.has_imports and not self.counted(name.key):
                aliases = (self._name(log.stage, *alias) for alias in row.aliases)
                name = next((alias for alias in aliases if self.counted(alias.key)), name)
            self._db.execute("REPLACE INTO chains VALUES (?, ?)", name)
            yield name.key, row

    def _name(self, stage: str | None, content: bytes, response_id: str | None) -> _Name:
        chain = f"{stage} {response_id or content.hex()}".encode(errors="replace")
        last = self._db.execute("SELECT link FROM chains WHERE key = ?", (chain,)).fetchone()
        return _Name(chain, digest((last[0] if last else chain) + content))

    def _know(self, row: str, *, counted: bool = True) -> None:
        self._db.execute("REPLACE INTO rows VALUES (?, ?)", (row, counted))


def _scoped(stream: str, response_id: str) -> str:
    """An id such as `call-1` is the logger's own, and another log may use it for another call."""
    unique = len(response_id) >= _UNIQUE_ID_CHARS or response_id.startswith(_PROVIDERS_IDS)
    return f"{'' if unique else stream} {response_id}"
