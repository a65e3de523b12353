"""What a stream holds, as records to look up: its dispatches, and the rows that it knows."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from enum import IntEnum

from msgspec import Struct, field

from runtally.journal import FORMAT, Entry, Problem, events
from runtally.projections.costs import Dispatch, Pairing, is_imported, looks_unique, shape_of

# The authors of the corrections that runtally makes by itself.
AUTOMATIC = ("import", "capture")


class Kind(IntEnum):
    """A record replaces one of a lower kind. One of its own kind, only if it `amends`."""

    REJECTED = 0  # a line that could not be read
    MERGED = 1  # a row that repeated a journalled response
    OPEN = 2  # a dispatch with no end so far
    ENDED = 3
    WITHDRAWN = 4


class Record(Struct, array_like=True, gc=False):
    """`id` is a dispatch's or a row's.

    `by_hand` is the time of a person's correction, if that is the dispatch's last one. `holder` is
    the other stream that holds a merged row's response. Release 0.1 imported one that is
    `unchecked`.
    """

    stream: str
    id: str
    kind: Kind
    dispatch: Dispatch | None = None
    by_hand: datetime | None = None
    holder: str | None = None
    amends: bool = False
    unchecked: bool = False

    @property
    def response(self) -> str | None:
        response_id = self.dispatch and self.dispatch.ended.response_id
        return response_key(self.stream, response_id) if response_id else None

    @property
    def shape(self) -> str | None:
        """Set for a call that a log may hold under another id: one seen to leave, or unchecked."""
        call = self.dispatch
        if call and self.unchecked:
            return loose_shape(call)
        return (
            shape_of(call) if call and self.kind == Kind.ENDED and not is_imported(call) else None
        )


def loose_shape(call: Dispatch) -> str:
    """Only the output, since `--map` may have left the cache out or counted it twice."""
    return f"output {sum(line.output for line in call.ended.usage)}"


def response_key(stream: str, response_id: str) -> str:
    return response_id if looks_unique(response_id) else f"{stream} {response_id}"


def corrected_by_hand(entry: Entry) -> datetime | None:
    if isinstance(entry, events.DispatchCorrected) and entry.author not in AUTOMATIC:
        return entry.at
    return None


class ImportState(Struct):
    """Where the imports into one stream have got to.

    `first_rows` began their files, and `stamps` are of those that were read to the end.
    """

    open: bool = False
    withdrawn: bool = False
    checked: bool = True
    lost: int = 0
    first_rows: set[str | None] = field(default_factory=set)
    stamps: set[str] = field(default_factory=set)
    rejected: dict[str, events.LineRejected] = field(default_factory=dict)
    left_open: dict[str, events.RowLeftOpen] = field(default_factory=dict)

    def step(self, event: events.Event) -> None:
        match event:
            case events.RowLeftOpen():
                self.left_open[event.row] = event
            case events.DispatchWithdrawn():
                self.left_open.pop(event.started.dispatch_id, None)
            case events.LineRejected():
                self.rejected[event.row] = event
            case events.LineRestored():
                self.rejected.pop(event.row, None)
            case events.LossRecorded(to_damage=False):
                self.lost += event.lines
            case events.LossRecorded():
                self.stamps.clear()
            case events.SourceRead():
                self.stamps.add(event.stamp)
            case events.SourceOpened():
                self.first_rows.add(event.first_row)
                self.checked &= event.checked
            case events.RunStarted() | events.RunEnded():
                self.open = isinstance(event, events.RunStarted)
            case events.ImportWithdrawn():
                self.withdrawn = True


class RecordFold(Struct):
    """`imports` is set for an import's stream. `damage` is its first problem, if it has any.

    An archive's record has the streams that it names in `archived`, each with its last day.
    """

    stream: str
    pairing: Pairing = field(default_factory=Pairing)
    imports: ImportState | None = None
    damage: str | None = None
    later_format: bool = False
    unchecked: bool = False  # of the source that is being read
    archived: dict[str, date] = field(default_factory=dict)

    def step(self, entry: Entry) -> Record | None:
        stream, paired = self.stream, self.pairing.step(entry)
        if type(entry) is events.DispatchStarted:
            return None
        if type(entry) is events.DispatchEnded:
            if not paired:
                return None
            return Record(
                stream, entry.dispatch_id, Kind.ENDED, paired[0], unchecked=self.unchecked
            )
        if isinstance(entry, Problem):
            self.damage = self.damage or (str(entry) if entry.is_damage else None)
            return None
        if isinstance(entry, events.RunStarted) and entry.kind == "import":
            self.imports = self.imports or ImportState()
        if self.imports:
            self.imports.step(entry)
        match entry:
            case events.DispatchCorrected():
                name, by_hand = entry.started.dispatch_id, corrected_by_hand(entry)
                record = Record(stream, name, Kind.ENDED, paired[-1], by_hand, amends=True)
                record.unchecked = self.unchecked
                return record
            case events.DispatchWithdrawn():
                gone = Dispatch(entry.started, entry.ended)
                return Record(stream, entry.started.dispatch_id, Kind.WITHDRAWN, gone)
            case events.RowMerged():
                return Record(stream, entry.row, Kind.MERGED, holder=entry.into)
            case events.LineRejected():
                return Record(stream, entry.row, Kind.REJECTED)
            case events.SourceOpened():
                self.unchecked = not entry.checked
            case events.StreamArchived():
                days = (calls.last_day for calls in entry.calls)
                self.archived[entry.head.stream] = max(days, default=date.min)
            case events.StreamOpened():
                self.later_format = entry.format > FORMAT
        return None

    def pause(self) -> list[Record]:
        """The dispatches that are open. Recent ids are let go, since the records hold them."""
        self.pairing.recent, self.pairing.older = set(), set()
        return [
            Record(self.stream, each.started.dispatch_id, Kind.OPEN, each, amends=True)
            for each in self.pairing.unfinished()
        ]


def archived_response(response_id: str) -> str:
    """The id under which a response is remembered once its call has left the journal."""
    return f"response {response_id}"


def ids_to_remember(stream: str, entries: Iterable[Entry]) -> dict[str, str | None]:
    """What an import must know of a stream that leaves: each id, and any other holder."""
    fold, ids, responses = RecordFold(stream), dict[str, str | None](), Counter[str]()
    for record in filter(None, map(fold.step, entries)):
        if record.kind == Kind.REJECTED:
            continue
        response_id = record.dispatch and record.dispatch.ended.response_id
        if response_id and looks_unique(response_id):
            if record.kind == Kind.WITHDRAWN:
                responses[response_id] -= 1
            elif not record.amends:
                responses[response_id] += 1
        ids[record.id] = record.holder
    if fold.imports and fold.imports.withdrawn:
        return {}
    # An id that several calls share is a relay's, and says nothing of the next call.
    return ids | {archived_response(name): None for name, calls in responses.items() if calls == 1}
