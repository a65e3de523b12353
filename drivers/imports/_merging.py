"""Merging another journal into this one. It can be repeated, in either direction.

A stream keeps its name and its events' times. A call that this journal holds already is left out of
it, and lends its usage to the one here if it says more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from runtally.drivers.imports._amendments import correction, fuller_record, withdrawal
from runtally.drivers.imports._batches import BATCH_EVENTS
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._rows import digest
from runtally.drivers.reading import Index, Source, source_in, sources
from runtally.journal import (
    ADMISSIONS,
    ARCHIVES,
    CLOSES,
    FORMAT,
    HOST,
    IMPORT_LOCK,
    JOBS,
    RUNS,
    BadInput,
    DamagedJournal,
    Head,
    Journal,
    Problem,
    copy_in,
    events,
    is_copy,
)
from runtally.journal.events import Event
from runtally.projections import costs
from runtally.projections.costs import Dispatch, dispatch_id_in
from runtally.projections.meaning import cited_evidence
from runtally.projections.records import Kind, Record, corrected_by_hand

# These are about one file, and not about what happened.
_OF_THE_FILE = (events.StreamOpened, events.StreamRecovered, events.StreamSalvaged)
# For a dispatch that was under way at the last merge, these are not copied.
_ONCE = (events.DispatchStarted, events.DispatchWithdrawn)
_MERGE = "merge"  # the author of a withdrawal that only drops a double
_THEIR_OWN = tuple(kind.stream("") for kind in (CLOSES, ARCHIVES, HOST))
_BLOCK_BYTES = 1 << 20


class MergeResult(Struct):
    """`dispatches` counts theirs: added, corrected, withdrawn, or known here already.

    `conflicts` has the dispatches that were corrected by hand in both journals, or imported into
    them under different flags. Ours stands for those.
    `skipped_streams` belong to the other journal alone: its closes, its archives and a
    host's ledger. It also has those that this journal has archived.
    """

    path: str
    streams: list[str] = field(default_factory=list)
    dispatches: Counter[str] = field(
        default_factory=lambda: Counter(added=0, corrected=0, withdrawn=0, known=0)
    )
    conflicts: list[str] = field(default_factory=list)
    skipped_streams: list[str] = field(default_factory=list)


def merge_journal(journal: Journal, other: Journal) -> MergeResult:
    if not other.root.is_dir() or not (streams := sources(other)):
        raise BadInput(f"There is no journal at {other.root}. Give its folder.", code="no_journal")
    ours, theirs = journal.root.resolve(), other.root.resolve()
    if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
        raise BadInput(
            f"{other.root} is this journal, or one holds the other. Give another's folder."
        )
    result = MergeResult(str(other.root))
    result.skipped_streams = [s.stream for s in streams if s.stream.startswith(_THEIR_OWN)]
    checked = [
        _checked(source) for source in streams if source.stream not in result.skipped_streams
    ]
    with journal.lock(IMPORT_LOCK), Index(journal) as index:
        known = Known(index.refresh())
        for each in checked:
            if each.source.stream in known.archived:
                result.skipped_streams.append(each.source.stream)
                continue
            held = index.positions.get(each.source.stream)
            withdrawn = held and held.fold.imports and held.fold.imports.withdrawn
            if each.head.seq and not withdrawn and not (held and held.head.hash == each.head.hash):
                _merge_stream(journal, index, known, each, result)
    return result


class _Stream(NamedTuple):
    """One of theirs, as far as it was verified. What it gains later is left for next time."""

    source: Source
    head: Head

    def events(self) -> Iterator[Event]:
        return (e for e in self.source.scan() if isinstance(e, Event) and e.seq <= self.head.seq)

    def data(self) -> Iterator[bytes]:
        with self.source.open() as file:
            while block := file.read(min(self.head.offset - file.tell(), _BLOCK_BYTES)):
                yield block


def _checked(source: Source) -> _Stream:
    head = Head()
    for entry in source.scan(head):
        if isinstance(entry, Problem) and entry.is_damage:
            raise DamagedJournal(
                f"In {source.journal.root}, {entry}. Nothing was merged; salvage it first."
            )
        later = isinstance(entry, events.StreamOpened) and entry.format > FORMAT
        if later or isinstance(entry, events.UnknownEvent):
            raise BadInput(f"A later release wrote {source.path}. Upgrade runtally to merge it.")
    return _Stream(source, head)


class _Verdicts:
    """What becomes of each dispatch of their stream. `doubles` are held here by another stream."""

    def __init__(self, index: Index, known: Known, stream: str, result: MergeResult) -> None:
        self._index, self._known, self._stream, self._result = index, known, stream, result
        self.doubles = set[str]()
        self.amendments: dict[str, list[Event]] = defaultdict(list)
        # Of their events: each dispatch's last amendment, and the times of all those by hand.
        self._amended: dict[str, events.DispatchCorrected | events.DispatchWithdrawn] = {}
        self._by_hand = set[datetime | None]()

    def note(self, event: Event) -> None:
        if isinstance(event, costs.AMENDMENTS):
            self._amended[event.started.dispatch_id] = event
            self._by_hand.add(corrected_by_hand(event))

    def ours(self, name: str) -> Record | None:
        """The dispatch of that id in our stream of that name."""
        found = (r for r in self._index.with_id(name) if r.stream == self._stream and r.dispatch)
        return next(found, None)

    def decide(self, theirs: Iterable[Dispatch]) -> None:
        for call in theirs:
            self._decide(call)
        for name, last in self._amended.items():
            # Each journal drops its own doubles.
            withdrawn = isinstance(last, events.DispatchWithdrawn) and last.author != _MERGE
            held = self.ours(name) if withdrawn else None
            if held and held.dispatch and held.kind != Kind.WITHDRAWN:
                self._amend(held.stream, withdrawal(held.dispatch, last.author, last.reason))
                self._result.dispatches["withdrawn"] += 1

    def _decide(self, call: Dispatch) -> None:
        name = call.started.dispatch_id
        here = self.ours(name)
        if here and (here.kind != Kind.OPEN or not call.ended.seq):
            return self._offer(here, call)
        row = self._known.row(name) if costs.is_imported(call) else None
        held = row if row and row.kind == Kind.ENDED else self._known.same_call(self._stream, call)
        held = held if held and (held.stream, held.id) != (self._stream, name) else None
        archived = costs.is_imported(call) and self._known.is_archived(call)
        if not (held or archived or (row and row.kind in (Kind.MERGED, Kind.WITHDRAWN))):
            self._result.dispatches["added"] += 1
            return None
        self.doubles.add(name)
        if here:  # It was under way at the last merge.
            self._amend(
                self._stream, withdrawal(call, _MERGE, "another stream holds the same call")
            )
        return self._offer(held, call)

    def _offer(self, held: Record | None, call: Dispatch) -> None:
        event, last = None, self._amended.get(call.started.dispatch_id)
        if held and (ours := held.dispatch) and held.kind != Kind.WITHDRAWN:
            if not (last and corrected_by_hand(last) and call.ended.usage != ours.ended.usage):
                event = fuller_record(held, call, "another journal")
                differs = held.id == call.started.dispatch_id and _flags(ours) != _flags(call)
            elif not (differs := bool(held.by_hand and held.by_hand not in self._by_hand)):
                event = correction(ours, call.ended, last.author, last.reason)
                event = replace(event, seq=last.seq, at=last.at)
            if differs:
                self._result.conflicts.append(held.id)
            elif event:
                self._amend(held.stream, event)
                self._result.dispatches["corrected"] += 1
                return
        self._result.dispatches["known"] += 1

    def _amend(self, stream: str, event: Event) -> None:
        self.amendments[stream].append(event)
        self._known.expect(stream, event)


def _flags(call: Dispatch) -> tuple[object, ...]:
    """What an import's flags can set. Two imports of one row may have had different ones."""
    started = call.started
    return started.engine, started.billing, started.model, started.labels, call.day, call.ended.tier


def _merge_stream(
    journal: Journal, index: Index, known: Known, theirs: _Stream, result: MergeResult
) -> None:
    stream, ours = theirs.source.stream, source_in(journal, theirs.source.stream)
    verdicts = _Verdicts(index, known, stream, result)
    for event in theirs.events():
        verdicts.note(event)
        _copy_evidence(event, theirs.source.journal, journal)
    verdicts.decide(costs.standing(theirs.events))
    of_a_run = any(kind.holds(stream) for kind in (RUNS, JOBS, ADMISSIONS))
    if of_a_run and not (ours.path.exists() or verdicts.doubles or is_copy(theirs.source.path)):
        # Byte for byte, so that its hashes stay those that an anchor or a download cites.
        journal.store_file(ours.path, theirs.data())
        changed = {stream}
    else:
        held = journal.read(stream) if ours.path.exists() else ()
        new = _new_events(theirs.events(), held, verdicts)
        changed = {stream} if _append(index, stream, new) else set()
    for name, amendments in verdicts.amendments.items():
        _append(index, name, iter(amendments))
        changed.add(name)
    result.streams += [stream] if stream in changed else []
    index.refresh(sorted(changed))
    known.reload(changed)


def _new_events(
    theirs: Iterable[Event], ours: Iterable[Event], verdicts: _Verdicts
) -> Iterator[Event]:
    """A dispatch's start and end are known by its id, and any other event by what it says."""
    by_id = events.DispatchStarted, events.DispatchEnded, *costs.AMENDMENTS
    held = Counter(_identity(event) for event in ours if not isinstance(event, by_id))
    for event in theirs:
        if isinstance(event, _OF_THE_FILE) or (name := dispatch_id_in(event)) in verdicts.doubles:
            continue
        here = verdicts.ours(name) if name else None
        if here and (here.kind != Kind.OPEN or isinstance(event, _ONCE)):
            continue
        if not isinstance(event, by_id) and held[identity := _identity(event)] > 0:
            held[identity] -= 1
        else:
            yield event


def _append(index: Index, stream: str, new: Iterator[Event]) -> bool:
    if not (batch := list(islice(new, BATCH_EVENTS))):
        return False
    with index.writer(stream) as writer:
        while batch:
            copy_in(writer, batch)
            batch = list(islice(new, BATCH_EVENTS))
    return True


def _copy_evidence(event: Event, theirs: Journal, ours: Journal) -> None:
    for name in cited_evidence(event):
        if not ours.evidence_path(name).exists():
            with suppress(FileNotFoundError):  # `verify` will say that it is missing.
                ours.keep_evidence(theirs.evidence_path(name).read_bytes(), name.partition(".")[2])


def _identity(event: Event) -> bytes:
    """What an event is, wherever it stands. One explanation of a gap is enough, so ours stays."""
    if isinstance(event, events.GapExplained):
        event = replace(event, at=events.UNSTAMPED, author="", reason="")
    return digest(msgspec.json.encode(replace(event, seq=0)))
