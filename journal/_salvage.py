"""Copying what can be trusted out of a damaged stream.

A kept line is copied byte for byte, except for its hash, and a `loss.recorded` replaces each lost
one. So every event keeps its time, its `seq` and any field that this release does not know.
"""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from msgspec import Struct

from runtally.journal._disk import locked_and_synced, make_folders, write_file
from runtally.journal._errors import BadInput, WriteFailed
from runtally.journal._journal import Journal
from runtally.journal._layout import file_label, next_copy
from runtally.journal._line import FORMAT, GENESIS, SEAL_BYTES, chain, draft, link, seal
from runtally.journal._reader import Head, Problem, opening_problem, scan
from runtally.journal._scrub import Scrubber
from runtally.journal.events import Event, LossRecorded, StreamOpened, StreamSalvaged

MAX_GAP = 1_000_000  # A line further ahead than this is not trusted, or one could fill the disk.


class Salvage(Struct):
    """`original` and `copy` are paths inside the journal. `kept` and `lost` count events."""

    stream: str
    original: str
    copy: str
    kept: int = 0
    lost: int = 0


def salvage(journal: Journal, stream: str) -> Salvage | None:
    """Give a damaged stream a new file, whole or not at all. None if there is no damage."""
    disk, original = journal._disk, journal.path(stream)
    target = next_copy(original)
    if not _is_damaged(journal, stream):  # Without the lock, which would stall a sound stream.
        return None
    try:
        with locked_and_synced(disk, original):
            if disk.exists(target) or not _is_damaged(journal, stream):
                return None
            done = Salvage(stream, file_label(original, stream), file_label(target, stream))
            make_folders(disk, journal.root, target.parent)
            with disk.read(original) as scanning, disk.read(original) as copying:
                digests = journal.file_sha256(original), _text_sha256(journal, original)
                write_file(disk, target, _Copy(done).lines(scanning, copying, *digests))
    except OSError as error:
        raise WriteFailed(
            f"Cannot salvage {original}: {error.strerror}. It is unchanged. "
            "Check the folder's permissions and free space, and try again."
        ) from error
    return done


def is_original(journal: Journal, path: Path, salvaged: StreamSalvaged) -> bool:
    """Whether this is the file that was salvaged, with whatever line ends a copy has given it."""
    if journal.file_sha256(path) == salvaged.sha256:
        return True
    return _text_sha256(journal, path) == (salvaged.text_sha256 or salvaged.sha256)


def _text_sha256(journal: Journal, path: Path) -> str:
    digest = hashlib.sha256()
    with journal._disk.read(path) as file:
        digest.update(file.read(len(BOM_UTF8)).removeprefix(BOM_UTF8).replace(b"\r", b""))
        while piece := file.read(1 << 20):
            digest.update(piece.replace(b"\r", b""))
    return digest.hexdigest()


def _is_damaged(journal: Journal, stream: str) -> bool:
    for entry in journal.scan(stream):
        if isinstance(entry, StreamOpened) and entry.format > FORMAT:
            raise BadInput(f"A later release wrote {stream}. Upgrade runtally to salvage it.")
        if isinstance(entry, Problem) and entry.code == "wrong_stream":
            raise BadInput(
                f"{entry.file} is not salvaged: {entry.message}. "
                "Rename it to its old name, or move it out of the journal if it is a spare copy."
            )
        if isinstance(entry, Problem) and entry.is_damage:
            return True
    return False


class _Copy:
    def __init__(self, done: Salvage) -> None:
        self._done = done
        self._seq, self._hash = 0, GENESIS
        self._at: datetime | None = None

    def lines(
        self, scanning: IO[bytes], copying: IO[bytes], sha256: str, text_sha256: str
    ) -> Iterator[bytes]:
        head, kept = Head(), Head()
        after_damage = ends_badly = False
        for entry in scan(scanning, self._done.stream, head, unbounded=True):
            if isinstance(entry, Problem):
                after_damage = entry.is_damage
                ends_badly |= entry.is_damage
                continue
            copying.seek(head.start)
            body = copying.read(head.offset - head.start).rstrip(b"\r\n")[:-SEAL_BYTES]
            # Lines that start again from an earlier seq are duplicates, or another stream's.
            in_chain = after_damage or link(kept.hash, body) == head.hash
            if entry.seq == 1 and opening_problem(entry, self._done.stream):
                in_chain = False
            after_damage, ends_badly = False, not (in_chain and 0 < entry.seq - kept.seq <= MAX_GAP)
            if not ends_badly:
                yield from self._fill(entry.seq - 1, entry.at)
                line, self._hash = chain(self._hash, body)
                self._seq, self._at = entry.seq, entry.at
                self._done.kept += 1
                kept = Head(head.seq, head.hash, head.line)
                yield line
        now = datetime.now(UTC)
        # No later seq says how much is missing at the end, so every line there counts.
        at_end = max(_line_count(copying) - kept.line, 1) if ends_badly else 0
        at_end = min(at_end, MAX_GAP) if kept.seq else min(max(at_end, 2), MAX_GAP)  # with line 1
        yield from self._fill(kept.seq + at_end, now)
        last = StreamSalvaged(
            original=self._done.original,
            sha256=sha256,
            text_sha256=None if text_sha256 == sha256 else text_sha256,
            salvaged_at=now,
        )
        yield self._new(last, now)

    def _fill(self, last_seq: int, next_at: datetime) -> Iterator[bytes]:
        if self._seq == 0 < last_seq:
            yield self._new(StreamOpened(stream=self._done.stream, format=FORMAT), next_at)
        while self._seq < last_seq:
            self._done.lost += 1
            detail = f"event {self._seq + 1} was lost to damage"
            yield self._new(LossRecorded(lines=1, detail=detail, to_damage=True), next_at)

    def _new(self, event: Event, default_at: datetime) -> bytes:
        # It takes the time of the event before it, so that an old run does not seem to be alive.
        self._seq, self._at = self._seq + 1, self._at or default_at
        line, self._hash = seal(draft(event, Scrubber()), self._seq, self._at, self._hash)
        return line


def _line_count(file: IO[bytes]) -> int:
    file.seek(0)
    return sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b""))
