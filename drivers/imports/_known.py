"""What an import knows of the journal: its index, and the events that are waiting to be written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from datetime import date, datetime

from runtally.drivers.reading import Index, Records
from runtally.journal import ARCHIVES, RUNS, BadInput, DamagedJournal
from runtally.journal.events import UNSTAMPED, Event
from runtally.projections.costs import DAY, Dispatch, Likeness, likeness
from runtally.projections.records import (
    ImportState,
    Kind,
    Record,
    RecordFold,
    archived_response,
    response_key,
)


class Known:
    """`unwritten` holds what a dry run would have written."""

    def __init__(self, index: Index, unwritten: Records | None = None) -> None:
        self._index, self._unwritten = index, unwritten
        self._layers: Sequence[Records] = [index] if unwritten is None else [unwritten, index]
        self._folds = {
            name: deepcopy(p.fold) for name, p in index.positions.items() if p.fold.imports
        }
        self._waiting: dict[str, dict[str, Record]] = {}  # by id, and then by stream
        self._responses: dict[str, list[str]] = defaultdict(list)  # the ids of those
        records = [p.fold for name, p in index.positions.items() if ARCHIVES.holds(name)]
        for fold in (*self._folds.values(), *records):
            _check(fold.stream, fold)
        days = {stream: day for fold in records for stream, day in fold.archived.items()}
        self.archived = days.keys() - index.positions.keys()
        self._archived_to = max((days[name] + DAY for name in self.archived), default=date.min)

    @property
    def imports(self) -> dict[str, ImportState]:
        """By stream, without those that were withdrawn."""
        states = ((stream, fold.imports) for stream, fold in self._folds.items())
        return {stream: state for stream, state in states if state and not state.withdrawn}

    def state_of(self, stream: str) -> ImportState:
        fold = self._fold(stream)
        fold.imports = fold.imports or ImportState()
        return fold.imports

    def expect(self, stream: str, event: Event) -> None:
        if record := self._fold(stream).step(event):
            self._waiting.setdefault(record.id, {})[stream] = record
            if response := record.response:
                self._responses[response].append(record.id)

    def written(self) -> None:
        """All that was expected is now in the index, unless this is a dry run."""
        if self._unwritten:
            self._unwritten.put(r for each in self._waiting.values() for r in each.values())
        self._waiting.clear()
        self._responses.clear()

    def reload(self, streams: Iterable[str]) -> None:
        """After the index has caught up with these streams by itself."""
        self.written()
        for stream in streams:
            self._folds.pop(stream, None)
            self._fold(stream)

    def row(self, key: str) -> Record | None:
        """What became of the row or dispatch with this id, unless that import was withdrawn."""
        found = list(self._waiting[key].values()) if key in self._waiting else []
        for layer in self._layers:
            found += layer.with_id(key)
        return next(filter(self._stands, found), None) if found else None

    def counted(self, key: str) -> bool:
        """Known as a call, and not as a line that could not be read or was half written."""
        record = self.row(key)
        return record is not None and record.kind not in (Kind.REJECTED, Kind.OPEN)

    def same_call(self, stream: str, call: Dispatch) -> Record | None:
        """The journalled call that this one, which is meant for `stream`, is another record of."""
        if not (response_id := call.ended.response_id):
            return None
        best, score = None, Likeness.SEPARATE
        for record in self.with_response(stream, response_id, call.at):
            if record.dispatch and (alike := likeness(record.dispatch, call)) > score:
                best, score = record, alike
        return best

    def is_archived(self, call: Dispatch) -> bool:
        """Whether an imported call is another record of one that has left the journal."""
        response_id = call.day <= self._archived_to and call.ended.response_id
        held = self.row(archived_response(response_id)) if response_id else None
        return held is not None and held.holder in self.archived

    def with_response(
        self, stream: str, response_id: str, near: datetime = UNSTAMPED
    ) -> list[Record]:
        response = response_key(stream, response_id)
        names = self._responses[response][-20:] if response in self._responses else ()
        found = [record for name in names for record in self._waiting[name].values()]
        for layer in self._layers:
            found += layer.near(response, near)
        return list(_current(found)) if found else found

    def _stands(self, record: Record) -> bool:
        folds = (self._folds.get(stream or "") for stream in (record.stream, record.holder))
        return not any(fold and fold.imports and fold.imports.withdrawn for fold in folds)

    def _fold(self, stream: str) -> RecordFold:
        if stream not in self._folds:
            position = self._index.positions.get(stream)
            self._folds[stream] = deepcopy(position.fold) if position else RecordFold(stream)
        return self._folds[stream]


def _current(records: list[Record]) -> Iterator[Record]:
    seen = set()
    for record in records:
        if (record.stream, record.id) not in seen and record.kind != Kind.WITHDRAWN:
            yield record
        seen.add((record.stream, record.id))


def _check(stream: str, fold: RecordFold) -> None:
    if fold.damage:
        raise DamagedJournal(
            f"{fold.damage}. Nothing was imported, since rows could be counted twice; "
            "run `runtally verify`."
        )
    if fold.imports and fold.imports.withdrawn and fold.imports.lost:
        run = RUNS.id_of(stream)
        raise BadInput(
            f"Undoing {run} was stopped half-way. Finish it with "
            f"`runtally import --undo {run} --author NAME --reason TEXT`."
        )
