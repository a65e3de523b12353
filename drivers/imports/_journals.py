"""Merging another journal into this one. It can be repeated, in either direction.

A stream keeps its name and its events' times. A call that this journal holds already is left out of
it, and lends its usage to the one here if it says more.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from runtally.drivers.imports._batches import BATCH_EVENTS
from runtally.drivers.imports._index import Index, JournalledCall, corrected_by_hand, indexed
from runtally.drivers.imports._merge import correction
from runtally.drivers.imports._rows import digest
from runtally.drivers.reading import Source, source_in, sources
from runtally.journal import (
    ADMISSIONS,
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

# These are about one file, and not about what happened.
_OF_THE_FILE = (events.StreamOpened, events.StreamRecovered, events.StreamSalvaged)
# For a dispatch that was under way at the last merge, these are not copied.
_ONCE = (events.DispatchStarted, events.DispatchWithdrawn)
_BLOCK_BYTES = 1 << 20


class MergeResult(Struct):
    """`dispatches` counts theirs: added, corrected, withdrawn, or known here already.

    `conflicts` has the dispatches that were corrected by hand in both, where ours stands.
    `left` has the streams that belong to the other journal alone: its closes, and a host's ledger.
    """

    path: str
    streams: list[str] = field(default_factory=list)
    dispatches: Counter[str] = field(
        default_factory=lambda: Counter(added=0, corrected=0, withdrawn=0, known=0)
    )
    conflicts: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)


def merge_journal(journal: Journal, other: Journal) -> MergeResult:
    if not other.root.is_dir() or not (streams := sources(other)):
        raise BadInput(f"There is no journal at {other.root}. Give its folder.", code="no_journal")
    ours, theirs = journal.root.resolve(), other.root.resolve()
    if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
        raise BadInput(
            f"{other.root} is this journal, or one holds the other. Give another's folder."
        )
    result = MergeResult(str(other.root))
    result.left = [s.stream for s in streams if CLOSES.holds(s.stream) or HOST.holds(s.stream)]
    heads = {source: _checked(source) for source in streams if source.stream not in result.left}
    with journal.lock(IMPORT_LOCK), closing(indexed(journal)) as index:
        for source, head in heads.items():
            if head.seq and source.stream not in index.withdrawn:
                _StreamMerge(journal, index, source, head, result).run()
    return result


def _checked(source: Source) -> Head:
    """Before anything is written. What the stream gains after this is left for the next time."""
    head = Head()
    for entry in source.scan(head):
        if isinstance(entry, Problem) and entry.is_damage:
            raise DamagedJournal(
                f"In {source.journal.root}, {entry}. Nothing was merged; salvage it first."
            )
        later = isinstance(entry, events.StreamOpened) and entry.format > FORMAT
        if later or isinstance(entry, events.UnknownEvent):
            raise BadInput(f"A later release wrote {source.path}. Upgrade runtally to merge it.")
    return head


class _StreamMerge:
    def __init__(
        self, journal: Journal, index: Index, theirs: Source, head: Head, result: MergeResult
    ) -> None:
        self._journal, self._index, self._result = journal, index, result
        self._theirs, self._head, self._stream = theirs, head, theirs.stream
        self._ours = source_in(journal, theirs.stream)
        # What our stream of that name holds: its other events, and how far each dispatch has got.
        self._held, self._started, self._settled = Counter[bytes](), set[str](), set[str]()
        # What theirs holds: each dispatch's last amendment, and the times of all those by hand.
        self._amended: dict[str, events.DispatchCorrected | events.DispatchWithdrawn] = {}
        self._by_hand = set[datetime | None]()
        self._doubles = set[str]()
        self._amendments: dict[str, list[Event]] = {}

    def run(self) -> None:
        exists = self._ours.path.exists()
        for event in self._journal.read(self._stream) if exists else ():
            self._note_ours(event)
        for event in self._their_events():
            self._note_theirs(event)
        self._compare()
        of_a_run = any(kind.holds(self._stream) for kind in (RUNS, JOBS, ADMISSIONS))
        if of_a_run and not (exists or self._doubles or is_copy(self._theirs.path)):
            # Byte for byte, so that its hashes stay those that an anchor or a download cites.
            self._journal.store_file(self._ours.path, self._their_bytes())
            changed = True
        else:
            changed = self._append(self._stream, self._new_events())
        for stream, amendments in self._amendments.items():
            changed |= self._append(stream, iter(amendments)) and stream == self._stream
        if changed:
            self._result.streams.append(self._stream)
        for stream in {*([self._stream] if changed else ()), *self._amendments}:
            if RUNS.holds(stream):
                self._index.load(source_in(self._journal, stream))

    def _note_ours(self, event: Event) -> None:
        name = dispatch_id_in(event)
        if name is None or isinstance(event, events.DispatchMetered):
            self._held[_identity(event)] += 1
        elif isinstance(event, events.DispatchStarted):
            self._started.add(name)
        else:
            self._settled.add(name)

    def _note_theirs(self, event: Event) -> None:
        if isinstance(event, costs.AMENDMENTS):
            self._amended[event.started.dispatch_id] = event
            self._by_hand.add(corrected_by_hand(event))
        for name in cited_evidence(event):
            if not self._journal.evidence_path(name).exists():
                with suppress(FileNotFoundError):  # `verify` will say that it is missing.
                    data = self._theirs.journal.evidence_path(name).read_bytes()
                    self._journal.keep_evidence(data, name.partition(".")[2])

    def _compare(self) -> None:
        """Decide what becomes of each of their dispatches."""
        counts, index = self._result.dispatches, self._index
        by_id: dict[str, dict[str, Dispatch | None]] = {}  # to be looked up, in each stream of ours
        for call in costs.standing(self._their_events):
            name = call.started.dispatch_id
            holder = self._stream if name in self._settled else index.stream_of(name)
            if holder and name in self._amended:
                by_id.setdefault(holder, {})[name] = call
            elif holder:
                counts["known"] += 1
            elif held := index.same_call(self._stream, call):
                holder = held.stream
                self._offer(held, call)
            else:
                counts["known" if name in self._started and not call.ended.seq else "added"] += 1
            if holder and name not in self._settled:
                self._doubles.add(name)
                if name in self._started:  # It was under way at the last merge.
                    self._withdraw(call, "merge", f"{holder} holds the same call")
        for name, last in self._amended.items():
            if isinstance(last, events.DispatchWithdrawn) and name in self._started:
                by_id.setdefault(self._stream, {})[name] = None
        for stream, wanted in by_id.items():
            self._amend(stream, wanted)

    def _amend(self, stream: str, theirs: dict[str, Dispatch | None]) -> None:
        """For dispatches that have the same id in both, and were amended there."""
        ours = [e for e in self._journal.read(stream) if dispatch_id_in(e) in theirs]
        by_hand = {dispatch_id_in(event): corrected_by_hand(event) for event in ours}
        for held in costs.dispatches(ours):
            name = held.started.dispatch_id
            if call := theirs[name]:
                self._offer(JournalledCall(stream, held, by_hand[name]), call)
            elif (
                last := self._amended[name]
            ).author != "merge":  # Each journal drops its own doubles.
                self._withdraw(held, last.author, last.reason)
                self._result.dispatches["withdrawn"] += 1

    def _offer(self, held: JournalledCall, call: Dispatch) -> None:
        last = self._amended.get(call.started.dispatch_id)
        made_here = held.by_hand and held.by_hand not in self._by_hand
        event = None
        if last and corrected_by_hand(last) and call.ended.usage != held.dispatch.ended.usage:
            if made_here:
                self._result.conflicts.append(held.dispatch.started.dispatch_id)
            else:
                event = correction(held.dispatch, call.ended, last.author, last.reason)
                event = replace(event, seq=last.seq, at=last.at)
        elif not held.by_hand and costs.says_more(call, held.dispatch):
            reason = "another journal has a fuller record of the same call"
            event = correction(held.dispatch, call.ended, "import", reason)
        if event:
            self._amendments.setdefault(held.stream, []).append(event)
            self._index.drop(held.stream, held.dispatch, for_good=False)
            after = Dispatch(event.started, event.after)
            self._index.hold(JournalledCall(held.stream, after, corrected_by_hand(event)))
        self._result.dispatches["corrected" if event else "known"] += 1

    def _withdraw(self, call: Dispatch, author: str, reason: str) -> None:
        event = events.DispatchWithdrawn(
            started=call.started, ended=call.ended, author=author, reason=reason
        )
        self._amendments.setdefault(self._stream, []).append(event)

    def _new_events(self) -> Iterator[Event]:
        for event in self._their_events():
            name = dispatch_id_in(event)
            if isinstance(event, _OF_THE_FILE) or name in self._doubles or name in self._settled:
                continue
            if name in self._started and isinstance(event, _ONCE):
                continue
            if self._held[identity := _identity(event)] > 0:
                self._held[identity] -= 1
            else:
                yield event

    def _append(self, stream: str, new: Iterator[Event]) -> bool:
        if not (batch := list(islice(new, BATCH_EVENTS))):
            return False
        with self._journal.writer(stream) as writer:
            while batch:
                copy_in(writer, batch)
                batch = list(islice(new, BATCH_EVENTS))
        return True

    def _their_events(self) -> Iterator[Event]:
        entries = self._theirs.scan()
        return (e for e in entries if isinstance(e, Event) and e.seq <= self._head.seq)

    def _their_bytes(self) -> Iterator[bytes]:
        with self._theirs.path.open("rb") as file:
            while block := file.read(min(self._head.offset - file.tell(), _BLOCK_BYTES)):
                yield block


def _identity(event: Event) -> bytes:
    """What an event is, wherever it stands. One explanation of a gap is enough, so ours stays."""
    if isinstance(event, events.GapExplained):
        event = replace(event, at=events.UNSTAMPED, author="", reason="")
    return digest(msgspec.json.encode(replace(event, seq=0)))
