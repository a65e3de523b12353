"""Verifying one stream: its chain, its meaning, its evidence, and the heads that others hold."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from runtally.drivers.proof import Attested, kept_statement
from runtally.drivers.reading import Source, Until, has_its_hash, read_on
from runtally.journal import (
    BadInput,
    Entry,
    Head,
    Problem,
    file_label,
    is_copy,
    is_original,
)
from runtally.journal.events import (
    ClosePrepared,
    DispatchStarted,
    Event,
    LossRecorded,
    StreamSalvaged,
    UnknownEvent,
)
from runtally.projections.costs import Fingerprints, fingerprint, repeated, split_span
from runtally.projections.meaning import ConsistencyFold, Flaw, cited_evidence


class Verification(Struct):
    """`lost` is each stream's recorded losses. `unknown` events are from a later release.

    `records` are the anchor, the closes and the archives. `archived` counts each pack's streams.
    """

    streams: int = 0
    events: int = 0
    unknown: int = 0
    salvaged: list[str] = []
    lost: dict[str, int] = {}
    problems: list[Problem] = []
    records: list[Attested] = []
    archived: dict[str, int] = {}

    @property
    def ok(self) -> bool:
        return not any(problem.is_damage for problem in self.problems)

    def add(self, other: "Verification") -> None:
        self.streams += other.streams
        self.events += other.events
        self.unknown += other.unknown
        self.salvaged += other.salvaged
        self.lost |= other.lost
        self.problems += other.problems


class Expected(NamedTuple):
    """A head that the anchor or a record holds. `by` is that record's stream."""

    seq: int
    hash: str
    by: str = ""

    def flaw(self, how: Literal["gone", "changed"], words: str) -> Flaw:
        """`words` has `{}` for the holder."""
        return f"{'closed' if self.by else 'anchored'}_{how}", words.format(self.by or "the anchor")


def check_stream(
    expected: Mapping[str, list[Expected]], spread: bool, source: Source
) -> tuple[Verification, Sequence[int]]:
    """Most streams are sound. One that is not is read again, line by line, to say where."""
    check = _StreamCheck(source, expected.get(source.stream, []))
    if not check.is_sound(spread):
        check = _StreamCheck(source, expected.get(source.stream, []))
        check.line_by_line()
    return check.result, check.fingerprints.found


class _CheckedSpan(NamedTuple):
    rest: list[Event]
    events: int
    starts: "array[int]"
    fingerprints: Fingerprints


def _check_span(blocks: Iterable[list[Event]]) -> _CheckedSpan | None:
    marks, sizes = Fingerprints(), list[int]()

    def counted() -> Iterator[list[Event]]:
        for block in blocks:
            sizes.append(len(block))
            yield block

    if span := split_span(counted(), lambda _, ended: marks.step(ended)):
        return _CheckedSpan(span.rest, sum(sizes), array("q", map(fingerprint, span.ids)), marks)
    return None


class _StreamCheck:
    def __init__(self, source: Source, expected: Sequence[Expected]) -> None:
        self._journal, self._source, self._ahead = source.journal, source, list(expected)
        self.result = Verification(streams=1)
        self._head, self._meaning = Head(), ConsistencyFold()
        self.fingerprints = Fingerprints()
        self._evidence_seen: set[str] = set()
        self._salvage: StreamSalvaged | None = None

    def is_sound(self, spread: bool) -> bool:
        """It keeps a fingerprint of each dispatch's id, and not the id."""
        starts = array("q")

        def step(entry: Entry) -> None:
            if isinstance(entry, DispatchStarted):
                starts.append(fingerprint(entry.dispatch_id))
            self._take(entry)

        def join(part: _CheckedSpan) -> bool:
            starts.extend(part.starts)
            self.fingerprints.join(part.fingerprints)
            self.result.events += part.events - len(part.rest)
            for event in part.rest:
                step(event)
            return True

        expected, self._ahead = self._ahead, []
        read = partial(read_on, self._source, self._head, step, _check_span, join, spread=spread)
        with suppress(BadInput):
            for each in expected:
                read(until=Until(seq=each.seq))
                if (self._head.seq, self._head.hash.decode()) != (each.seq, each.hash):
                    return False
            read()
            self._check_original()
            return self.result.ok and not repeated((mark, n) for n, mark in enumerate(starts))
        return False

    def line_by_line(self) -> None:
        try:
            for entry in self._source.scan(self._head):
                self._take(entry)
        except BadInput as error:
            self._report("unreadable", str(error).rstrip("."), at_end=True)
            return
        for each in self._ahead:
            words = f"the stream ends at event {self._head.seq}; {{}} has {each.seq}"
            self._report(*each.flaw("gone", words), at_end=True)
        self._check_original()

    def _take(self, entry: Entry) -> None:
        if flaw := self._meaning.step(entry):
            self._report(*flaw)
        if isinstance(entry, Problem):
            self.result.problems.append(entry)
        else:
            self._step(entry)

    def _step(self, event: Event) -> None:
        result, stream = self.result, self._source.stream
        result.events += 1
        self.fingerprints.step(event)
        result.unknown += isinstance(event, UnknownEvent)
        if isinstance(event, LossRecorded):
            lost = result.lost.pop(stream, 0) + event.lines  # It may cancel an earlier loss.
            if lost:
                result.lost[stream] = lost
        if isinstance(event, StreamSalvaged):
            self._salvage = event
        for name in cited_evidence(event):
            if name not in self._evidence_seen:
                self._evidence_seen.add(name)
                self._check_file(self._journal.evidence_path(name))
        for statement in event.statements if isinstance(event, ClosePrepared) else ():
            if (kept := kept_statement(self._journal, statement)).exists():  # 0.1 kept none.
                self._check_file(kept)
        while self._ahead and event.seq >= self._ahead[0].seq:
            if self._head.hash.decode() != (each := self._ahead.pop(0)).hash:
                words = f"event {each.seq} or an earlier one is not what {{}} holds"
                self._report(*each.flaw("changed", words))

    def _check_file(self, path: Path) -> None:
        name = f"{path.parent.name}/{path.name}"
        try:
            if not has_its_hash(self._journal, path):
                self._report("evidence_changed", f"{name} no longer has that hash")
        except OSError as error:
            self._report("evidence_missing", f"cannot read {name}: {error.strerror}")

    def _check_original(self) -> None:
        if not is_copy(self._source.path):
            return
        self.result.salvaged.append(self._source.stream)
        if (salvage := self._salvage) is None:
            self._report("bad_salvage", "this copy has no stream.salvaged", at_end=True)
            return
        original = self._journal.root / salvage.original  # It may have been moved away.
        if original.is_file() and not is_original(self._journal, original, salvage):
            message = f"{salvage.original} has changed since this copy was made from it"
            self._report("bad_salvage", message, at_end=True)

    def _report(self, code: str, message: str, *, at_end: bool = False) -> None:
        head, stream = self._head, self._source.stream
        line, offset = (head.line + 1, head.offset) if at_end else (head.line, head.start)
        label = file_label(self._source.path, stream)
        self.result.problems.append(Problem(stream, line, offset, code, message, label))
