"""Verifying a whole journal, anchoring it, and salvaging its damaged streams.

One pass finds every problem: in the chains, their meaning, the evidence and the anchor. An anchor
is each stream's length and head hash, in a file that is kept somewhere else.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from runtally.drivers.files import read_text
from runtally.drivers.reading import (
    Source,
    Until,
    doubled_calls,
    each_in_spans,
    find,
    read_on,
    sources,
)
from runtally.journal import (
    BadInput,
    DamagedJournal,
    Disk,
    Entry,
    Head,
    Journal,
    Problem,
    Salvage,
    file_label,
    is_copy,
    is_original,
    salvage,
    write_file,
)
from runtally.journal.events import (
    DispatchStarted,
    Event,
    Instant,
    LossRecorded,
    StreamSalvaged,
    UnknownEvent,
)
from runtally.projections.costs import Fingerprints, fingerprint, repeated, split_span
from runtally.projections.meaning import ConsistencyFold, cited_evidence

ANCHOR_CODES = ("anchored_gone", "anchored_changed")


class AnchoredHead(Struct, frozen=True):
    """How far a stream had got."""

    events: Annotated[int, Meta(ge=1)]
    hash: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


class Anchor(Struct, frozen=True):
    runtally_anchor: Literal[1]
    at: Instant
    streams: dict[str, AnchoredHead]


def take_anchor(journal: Journal) -> Anchor:
    heads = (journal.head(source.stream) for source in sources(journal))
    streams = {head.stream: AnchoredHead(head.seq, head.hash) for head in heads if head.seq}
    return Anchor(1, datetime.now(UTC), streams)


def save_anchor(anchor: Anchor, path: Path) -> None:
    data = msgspec.json.format(msgspec.json.encode(anchor)) + b"\n"
    try:
        write_file(Disk(), path.resolve(), [data])
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error


def load_anchor(path: Path) -> Anchor:
    try:
        return msgspec.json.decode(read_text(path), type=Anchor)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not an anchor ({error}). Give a file that `runtally anchor` wrote.",
            code="bad_anchor",
        ) from error


class Verification(Struct):
    """`lost` is each stream's recorded losses. `unknown` events are from a later release."""

    streams: int = 0
    events: int = 0
    unknown: int = 0
    salvaged: list[str] = []
    lost: dict[str, int] = {}
    problems: list[Problem] = []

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


def verify(
    journal: Journal, anchor: Anchor | None = None, scheduler: str | None = None
) -> Verification:
    result, anchored = Verification(), dict(anchor.streams) if anchor else {}
    # With an anchor, a missing journal is a loss to report, and not a mistyped path.
    streams = [] if anchored and not journal.root.exists() else sources(journal)
    checked = each_in_spans(partial(_check, anchored), streams, scheduler)
    fingerprints = {}
    for source, (part, marks) in zip(streams, checked, strict=True):
        result.add(part)
        fingerprints[source] = marks
        anchored.pop(source.stream, None)
    for doubled in doubled_calls(fingerprints):
        file = file_label(journal.path(doubled.stream), doubled.stream)
        result.problems.append(Problem(doubled.stream, 1, 0, "doubled_call", doubled.words, file))
    for stream, expected in anchored.items():
        message = f"the file is gone; the anchor has it up to event {expected.events}"
        result.problems.append(Problem(stream, 1, 0, "anchored_gone", message, f"{stream}.jsonl"))
    return result


def _check(
    anchored: Mapping[str, AnchoredHead], spread: bool, source: Source
) -> tuple[Verification, Sequence[int]]:
    """Most streams are sound. One that is not is read again, line by line, to say where."""
    check = _StreamCheck(source, anchored.get(source.stream))
    if not check.is_sound(spread):
        check = _StreamCheck(source, anchored.get(source.stream))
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
    def __init__(self, source: Source, anchored: AnchoredHead | None) -> None:
        self._journal, self._source, self._anchored = source.journal, source, anchored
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

        expected, self._anchored = self._anchored, None
        read = partial(read_on, self._source, self._head, step, _check_span, join, spread=spread)
        with suppress(BadInput):
            if expected:
                read(until=Until(seq=expected.events))
                if (self._head.seq, self._head.hash.decode()) != (expected.events, expected.hash):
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
        if self._anchored:
            found, expected = self._head.seq, self._anchored.events
            message = f"the stream ends at event {found}; the anchor has {expected}"
            self._report("anchored_gone", message, at_end=True)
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
                self._check_evidence(name)
        if self._anchored and event.seq >= self._anchored.events:
            expected, self._anchored = self._anchored, None
            if self._head.hash.decode() != expected.hash:
                message = f"event {expected.events} or an earlier one is not what was anchored"
                self._report("anchored_changed", message)

    def _check_evidence(self, name: str) -> None:
        try:
            found = self._journal.file_sha256(self._journal.evidence_path(name))
        except OSError as error:
            self._report("evidence_missing", f"cannot read evidence/{name}: {error.strerror}")
        else:
            if not name.startswith(found):
                self._report("evidence_changed", f"evidence/{name} no longer has that hash")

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


def check_replaceable(journal: Journal, path: Path) -> None:
    """An anchor may be replaced only if the journal still matches it, or evidence is lost."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        older = load_anchor(path) if path.is_file() else None
    except BadInput:
        older = None
    if older is None:
        raise BadInput(f"{path} is there already and is not an anchor. Choose another --out.")
    for problem in verify(journal, older).problems:
        if problem.code in ANCHOR_CODES:
            raise DamagedJournal(
                f"{path} was kept, since the journal no longer matches it ({problem}). "
                "Choose another --out to anchor the journal as it is now."
            )


def salvage_all(journal: Journal, wanted: Sequence[str]) -> tuple[list[Salvage], dict[str, str]]:
    """What was salvaged, and for each stream that cannot be, the reason."""
    chosen = [_find(journal, name) for name in wanted] or sources(journal)
    salvaged, refused = [], {}
    for source in chosen:
        try:
            if done := salvage(journal, source.stream):
                salvaged.append(done)
        except BadInput as error:
            refused[source.stream] = str(error)
    return salvaged, refused


def _find(journal: Journal, wanted: str) -> Source:
    if not wanted.endswith(".jsonl"):
        return find(journal, wanted, kinds=())
    # A file is known by its place and not by its first line, which may be what is damaged.
    places = {Path(wanted).resolve(), (journal.root / wanted).resolve()}
    for source in sources(journal):
        files = journal.files(source.stream)
        if places & {file.resolve() for file in files}:
            return source
    raise BadInput(f"{wanted} is not a stream of {journal.root}. Pass its journal with --journal.")
