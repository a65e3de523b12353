"""Every problem in a journal, in one pass: its chains, its meaning, its evidence and its anchor."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct, field

from runtally.drivers.integrity._anchor import Anchor, AnchoredHead, load_anchor
from runtally.drivers.reading import Source, each_stream, sources
from runtally.journal import BadInput, DamagedJournal, Head, Journal, Problem, file_label, is_copy
from runtally.journal.events import Event, LossRecorded, StreamSalvaged, UnknownEvent
from runtally.projections.meaning import MeaningFold, cited_evidence

ANCHOR_CODES = ("anchored_gone", "anchored_changed")


class Verification(Struct):
    """`lost` counts, by stream, the events that it says are missing. `unknown` counts those that
    verify but that this release cannot read."""

    streams: int = 0
    events: int = 0
    unknown: int = 0
    salvaged: list[str] = field(default_factory=list)
    lost: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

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
    verdict, marks = Verification(), dict(anchor.streams) if anchor else {}
    # Against an anchor, a journal that is gone is the worst of answers and not a slip.
    streams = [] if marks and not journal.root.exists() else sources(journal)
    checked = each_stream(partial(_check, marks), streams, scheduler)
    for source, part in zip(streams, checked, strict=True):
        verdict.add(part)
        marks.pop(source.stream, None)
    for stream, mark in marks.items():
        words = f"the file is gone; the anchor has it up to event {mark.events}"
        verdict.problems.append(Problem(stream, 1, 0, "anchored_gone", words, f"{stream}.jsonl"))
    return verdict


def _check(marks: Mapping[str, AnchoredHead], source: Source) -> Verification:
    verdict = Verification()
    _StreamCheck(source, marks.get(source.stream), verdict).run()
    return verdict


class _StreamCheck:
    def __init__(self, source: Source, mark: AnchoredHead | None, into: Verification) -> None:
        self._journal, self._source, self._mark, self._verdict = source.journal, source, mark, into
        self._head, self._meaning = Head(), MeaningFold()
        self._evidence_seen: set[str] = set()
        self._salvage: StreamSalvaged | None = None

    def run(self) -> None:
        self._verdict.streams += 1
        try:
            for entry in self._source.scan(self._head):
                if flaw := self._meaning.step(entry):
                    self._report(*flaw)
                if isinstance(entry, Problem):
                    self._verdict.problems.append(entry)
                else:
                    self._step(entry)
        except BadInput as error:
            self._report("unreadable", str(error).rstrip("."), at_end=True)
            return
        if self._mark:
            words = f"the stream ends at event {self._head.seq}; the anchor has {self._mark.events}"
            self._report("anchored_gone", words, at_end=True)
        if is_copy(self._source.path):
            self._verdict.salvaged.append(self._source.stream)
            self._check_original()

    def _step(self, event: Event) -> None:
        verdict, stream = self._verdict, self._source.stream
        verdict.events += 1
        verdict.unknown += isinstance(event, UnknownEvent)
        if isinstance(event, LossRecorded) and (lost := verdict.lost.pop(stream, 0) + event.lines):
            verdict.lost[stream] = lost
        if isinstance(event, StreamSalvaged):
            self._salvage = event
        for name in cited_evidence(event):
            if name not in self._evidence_seen:
                self._evidence_seen.add(name)
                self._check_evidence(name)
        if (mark := self._mark) and event.seq >= mark.events:
            self._mark = None
            if self._head.hash.decode() != mark.hash:
                words = f"event {mark.events} or an earlier one is not what was anchored"
                self._report("anchored_changed", words)

    def _check_evidence(self, name: str) -> None:
        try:
            found = self._journal.file_sha256(self._journal.evidence_path(name))
        except OSError as error:
            self._report("evidence_missing", f"cannot read evidence/{name}: {error.strerror}")
        else:
            if not name.startswith(found):
                self._report("evidence_changed", f"evidence/{name} no longer has that hash")

    def _check_original(self) -> None:
        if (salvage := self._salvage) is None:
            self._report("bad_salvage", "this copy has no stream.salvaged", at_end=True)
            return
        original = self._journal.root / salvage.original  # It may have been moved away.
        if original.is_file() and self._journal.file_sha256(original) != salvage.sha256:
            words = f"{salvage.original} has changed since this copy was made from it"
            self._report("bad_salvage", words, at_end=True)

    def _report(self, code: str, message: str, *, at_end: bool = False) -> None:
        head, stream = self._head, self._source.stream
        line, offset = (head.line + 1, head.offset) if at_end else (head.line, head.start)
        label = file_label(self._source.path, stream)
        self._verdict.problems.append(Problem(stream, line, offset, code, message, label))


def check_replaceable(journal: Journal, path: Path) -> None:
    """A new anchor may replace only an older one that still holds, or it would bury the proof."""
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
