"""What the journal already holds, in a temporary database so that memory stays flat."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runtally.drivers.imports._rows import LogFile, LogRow, digest
from runtally.drivers.reading import Source, sources
from runtally.journal import RUNS, BadInput, DamagedJournal, Entry, Journal, Problem, events
from runtally.projections.costs import (
    ROW_PREFIX,
    Dispatch,
    Pairing,
    is_imported,
    likeness,
    looks_unique,
)

# The authors of corrections that runtally makes by itself.
AUTOMATIC = ("import", "capture")
# Of the calls that share a relay's one id, only those nearest in time can be the same call.
_NEIGHBOURS = """
    SELECT * FROM (SELECT call FROM calls WHERE key = ?1 AND at <= ?2 ORDER BY at DESC LIMIT 10)
    UNION ALL SELECT * FROM (SELECT call FROM calls WHERE key = ?1 AND at > ?2 ORDER BY at LIMIT 10)
"""


class JournalledCall(Struct, array_like=True):
    """`by_hand` is the time of a person's correction, if that is its last one."""

    stream: str
    dispatch: Dispatch
    by_hand: datetime | None = None


_decode = msgspec.json.Decoder(JournalledCall).decode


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
        self.withdrawn: set[str] = set()
        self.rejected: dict[str, dict[str, events.LineRejected]] = defaultdict(dict)
        self.lost: Counter[str] = Counter()
        self.half_written: dict[str, str] = {}  # the stream of each start that lacks its end
        self.left_open: dict[str, tuple[events.RowLeftOpen, JournalledCall]] = {}
        self._last: JournalledCall | None = None
        self._db = sqlite3.connect("")
        self._db.executescript("""
            CREATE TABLE rows (key, stream, holder, counted, PRIMARY KEY (key, stream))
                WITHOUT ROWID;
            CREATE TABLE chains (key PRIMARY KEY, link) WITHOUT ROWID;
            CREATE TABLE calls (key, at, id, call, PRIMARY KEY (key, at, id)) WITHOUT ROWID;
        """)

    def close(self) -> None:
        self._db.close()

    def load(self, source: Source) -> None:
        stream, pairing, imported = source.stream, Pairing(), False
        self.lost[stream] = 0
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
                    self.hold(JournalledCall(stream, dispatch, corrected_by_hand(entry)))
                else:
                    self.drop(stream, dispatch, for_good=type(entry) is events.DispatchWithdrawn)
            if imported:
                self.step(stream, entry)
        self.has_imports |= imported
        for dispatch in pairing.unfinished():
            if imported:
                self.half_written[dispatch.started.dispatch_id] = stream
            else:
                self.hold(JournalledCall(stream, dispatch))
        if stream in self.withdrawn and self.lost[stream]:
            run = RUNS.id_of(stream)
            raise BadInput(
                f"Undoing {run} was stopped half-way. Finish it with "
                f"`runtally import --undo {run} --author NAME --reason TEXT`."
            )

    def step(self, stream: str, event: events.Event) -> None:
        match event:
            case events.RowMerged(row=row):
                self._know(row, stream, holder=event.into)
            case events.RowLeftOpen(row=row) if self._last:
                if self._last.dispatch.started.dispatch_id == row:
                    self.left_open[row] = event, self._last
            case events.LineRejected(row=row):
                self._know(row, stream, counted=False)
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
            case events.ImportWithdrawn():
                self.withdrawn.add(stream)
                self.streams = {row: name for row, name in self.streams.items() if name != stream}

    def hold(self, call: JournalledCall) -> None:
        self._last, name = call, call.dispatch.started.dispatch_id
        if is_imported(call.dispatch):
            self._know(name, call.stream)
        if name in self.left_open:
            self.left_open[name] = self.left_open[name][0], call
        if place := _place(call.stream, call.dispatch):
            row = (*place, msgspec.json.encode(call))
            self._db.execute("REPLACE INTO calls VALUES (?, ?, ?, ?)", row)

    def drop(self, stream: str, dispatch: Dispatch, *, for_good: bool) -> None:
        """Its row stays known."""
        if for_good:
            self.left_open.pop(dispatch.started.dispatch_id, None)
        if place := _place(stream, dispatch):
            self._db.execute("DELETE FROM calls WHERE (key, at, id) = (?, ?, ?)", place)

    def knows(self, row: str) -> bool:
        return bool(self._records(row))

    def counted(self, row: str) -> bool:
        """Known as a call, and not as a line that could not be read."""
        return any(counted for _, counted in self._records(row))

    def stream_of(self, row: str) -> str | None:
        return next((stream for stream, counted in self._records(row) if counted), None)

    def same_call(self, stream: str, call: Dispatch) -> JournalledCall | None:
        """The journalled call that this one, which is meant for `stream`, is another record of."""
        if not (response_id := call.ended.response_id):
            return None
        found = self._db.execute(_NEIGHBOURS, (_scoped(stream, response_id), call.at.timestamp()))
        alike = [(likeness(held.dispatch, call), held) for held in (_decode(b) for (b,) in found)]
        score, best = max(alike, key=lambda pair: pair[0], default=(0, None))
        return best if score else None

    def attempt(self, row: str) -> JournalledCall | None:
        found = self._db.execute("SELECT call FROM calls WHERE key = ?", (row,)).fetchone()
        return _decode(found[0]) if found else None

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

    def _know(
        self, row: str, stream: str, holder: str | None = None, *, counted: bool = True
    ) -> None:
        self._db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", (row, stream, holder, counted))

    def _records(self, row: str) -> list[tuple[str, bool]]:
        found = self._db.execute("SELECT stream, holder, counted FROM rows WHERE key = ?", (row,))
        return [
            (s, counted) for s, holder, counted in found if self.withdrawn.isdisjoint((s, holder))
        ]


def indexed(journal: Journal) -> Index:
    index = Index()
    for source in sources(journal, RUNS) if journal.root.is_dir() else ():
        index.load(source)
    return index


def corrected_by_hand(entry: Entry) -> datetime | None:
    if isinstance(entry, events.DispatchCorrected) and entry.author not in AUTOMATIC:
        return entry.at
    return None


def _place(stream: str, dispatch: Dispatch) -> tuple[str, float, str] | None:
    """Only what may be looked up has one: a call by its response, an attempt by its row."""
    name, response_id = dispatch.started.dispatch_id, dispatch.ended.response_id
    if not (response_id or (is_imported(dispatch) and dispatch.started.stage)):
        return None
    key = _scoped(stream, response_id) if response_id else name
    return key, dispatch.at.timestamp(), f"{stream} {name}"


def _scoped(stream: str, response_id: str) -> str:
    return f"{'' if looks_unique(response_id) else stream} {response_id}"
