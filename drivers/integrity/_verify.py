"""Verifying a journal: every stream, and what its closes, its archives and an anchor vouch for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from runtally.drivers.integrity._anchors import (
    ANCHOR_CODES,
    Anchor,
    AnchoredHead,
    AnchorFile,
    load_anchor,
)
from runtally.drivers.integrity._stream import Expected, Verification, check_stream
from runtally.drivers.proof import (
    Seal,
    Trust,
    attestations_of,
    attested,
    beside,
    seals,
    signed_streams,
)
from runtally.drivers.reading import doubled_calls, each_in_spans, sources
from runtally.journal import (
    ARCHIVES,
    CLOSES,
    BadInput,
    DamagedJournal,
    Journal,
    Problem,
    file_label,
)
from runtally.journal.events import PeriodArchived, PeriodClosed, StreamHead
from runtally.projections.audit import extends


def verify(
    journal: Journal,
    against: Anchor | AnchorFile | None = None,
    scheduler: str | None = None,
    trust: Trust | None = None,
) -> Verification:
    result, trust = Verification(), trust or Trust()
    anchor = against.anchor if isinstance(against, AnchorFile) else against
    anchored = anchor.streams if anchor else {}
    # With an anchor, a missing journal is a loss to report, and not a mistyped path.
    there = journal.root.exists() or not anchored
    # In the reverse of the order of writing, so that a close made meanwhile is no problem.
    signed = signed_streams(journal)
    records = [*seals(journal, CLOSES), *seals(journal, ARCHIVES)] if there else []
    streams = sources(journal) if there else []
    expected = _expected(anchored, records)
    checked = each_in_spans(partial(check_stream, expected), streams, scheduler)
    fingerprints = {}
    for source, (part, marks) in zip(streams, checked, strict=True):
        result.add(part)
        fingerprints[source] = marks
        expected.pop(source.stream, None)
    for doubled in doubled_calls(fingerprints):
        file = file_label(journal.path(doubled.stream), doubled.stream)
        result.problems.append(Problem(doubled.stream, 1, 0, "doubled_call", doubled.words, file))
    for stream in sorted(signed - {record.head.stream for record in records} - expected.keys()):
        words = "its signature is there, and the record that was signed is not"
        result.problems.append(Problem(stream, 1, 0, "closed_gone", words, f"{stream}.jsonl"))
    _check_records(result, journal, against, records, trust)
    _check_absent(result, expected, records, anchored)
    return result


def _expected(
    anchored: Mapping[str, AnchoredHead], records: Sequence[Seal]
) -> dict[str, list[Expected]]:
    """By stream, in order. Of the records that hold the same head, the first stands for all."""
    cited: dict[StreamHead, str] = {}
    for record in records:
        previous = record.event.previous if isinstance(record.event, PeriodClosed) else ()
        for head in (*record.heads, *previous):
            cited.setdefault(head, record.head.stream)
    found = defaultdict(list, {s: [Expected(h.events, h.hash)] for s, h in anchored.items()})
    for head, by in cited.items():
        found[head.stream].append(Expected(head.seq, head.hash, by))
    return {stream: sorted(heads) for stream, heads in found.items()}


def _check_records(
    result: Verification,
    journal: Journal,
    against: Anchor | AnchorFile | None,
    records: Sequence[Seal],
    trust: Trust,
) -> None:
    def check(name: str, file: str, line: int, message: bytes, files: dict[str, bytes]) -> None:
        found, flaws = attested(name, message, files, trust)
        result.records.append(found)
        result.problems += (Problem(name, line, 0, *flaw, file) for flaw in flaws)

    for head, _, line, _ in sorted(records, key=lambda record: record.event.at):
        files = attestations_of(journal, head.stream)
        check(head.stream, f"{head.stream}.jsonl", head.seq, line, files)
    if isinstance(against, AnchorFile):
        check(str(against.path), str(against.path), 1, against.data, beside(against.path))
    if trust != Trust() and not result.records:
        code = "no_timestamp" if trust.signers is None else "no_signature"
        words = "there is no close, and no anchor was given, so nothing vouches for this journal"
        result.problems.append(Problem(str(CLOSES), 1, 0, code, words, f"{CLOSES}/"))


def _check_absent(
    result: Verification,
    absent: Mapping[str, list[Expected]],
    records: Sequence[Seal],
    anchored: Mapping[str, AnchoredHead],
) -> None:
    """An anchor distrusts the journal's writers, and any of them could record an archive."""
    vouched = {*anchored, *(each.name for each in result.records if each.signer)}
    left = {
        head.stream: (head, record.head.stream, record.event.pack)
        for record in records
        if isinstance(record.event, PeriodArchived)
        for head in record.heads
    }
    for stream, heads in absent.items():
        flaws = dict[str, str]()
        last, by, pack = left.get(stream) or (None, "", "")
        for each in heads:
            if not extends(last, StreamHead(stream=stream, seq=each.seq, hash=each.hash)):
                words = f"the file is gone; {{}} has it up to event {each.seq}"
                flaws.update([each.flaw("gone", words)])
            elif not each.by and by not in vouched:
                flaws["anchored_gone"] = f"it was archived in {pack}, by no checked signer"
        result.problems += (Problem(stream, 1, 0, *f, f"{stream}.jsonl") for f in flaws.items())
        if last:
            result.archived[pack] = result.archived.get(pack, 0) + 1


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
    for problem in verify(journal, older.anchor).problems:
        if problem.code in ANCHOR_CODES:
            raise DamagedJournal(
                f"{path} was kept, since the journal no longer matches it ({problem}). "
                "Choose another --out to anchor the journal as it is now."
            )
