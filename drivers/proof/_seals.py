"""The line that ends a close or an archive's record. Its hash covers all that the record holds."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from runtally.drivers.proof._attesting import SIGNATURE, beside
from runtally.drivers.reading import Source, source_in
from runtally.journal import ARCHIVES, CLOSES, BadInput, Head, Journal
from runtally.journal.events import (
    ClosePrepared,
    PeriodArchived,
    PeriodClosed,
    StreamArchived,
    StreamHead,
)


class Seal(NamedTuple):
    """`line` is what is signed. `heads` are those that the record vouches for."""

    head: StreamHead
    event: PeriodClosed | PeriodArchived
    line: bytes
    heads: list[StreamHead]


def seals(journal: Journal, kind: str) -> list[Seal]:
    """Of the finished records in that folder. It is for `verify` to report a damaged one."""
    return [seal for name in journal.streams(kind) for seal in _seal_of(source_in(journal, name))]


def _seal_of(source: Source) -> Iterator[Seal]:
    head, cited = Head(), list[tuple[int, StreamHead]]()
    with suppress(BadInput):
        for entry in source.scan(head):
            if isinstance(entry, ClosePrepared):
                cited += ((entry.seq, each) for each in entry.heads)
            elif isinstance(entry, StreamArchived):
                cited.append((entry.seq, entry.head))
            elif isinstance(entry, PeriodClosed | PeriodArchived):
                with source.open() as file:
                    file.seek(head.start)
                    line = file.read(head.offset - head.start).rstrip(b"\r\n") + b"\n"
                own = StreamHead(stream=source.stream, seq=head.seq, hash=head.hash.decode())
                heads = [each for seq, each in cited if seq >= entry.seq - entry.parts]
                yield Seal(own, entry, line, heads)
                return


def signed_streams(journal: Journal) -> set[str]:
    """Going by the signatures alone, whether or not their records are there."""
    return {
        kind.stream(path.name.removesuffix(SIGNATURE))
        for kind in (CLOSES, ARCHIVES)
        if (journal.root / kind).is_dir()
        for path in (journal.root / kind).iterdir()
        if path.name.endswith(SIGNATURE) and not path.name.startswith(".")
    }


def attestations_of(journal: Journal, stream: str) -> dict[str, bytes]:
    return beside(journal.root / stream)


def keep_attestations(journal: Journal, stream: str, files: Mapping[str, bytes]) -> None:
    for suffix, data in files.items():
        journal.store_file(stream + suffix, [data])
