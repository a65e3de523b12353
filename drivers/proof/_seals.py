"""The line that ends a close or an archive's record. Its hash covers all that the record holds."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runtally.drivers.proof._attesting import SIGNATURE, TIMESTAMP, Attester, beside
from runtally.drivers.reading import source_in
from runtally.journal import ARCHIVES, CLOSES, BadInput, Head, Journal
from runtally.journal.events import PeriodArchived, PeriodClosed, Statement, StreamHead
from runtally.projections.audit import sealed


class Seal(NamedTuple):
    """`line` is what is signed. `heads` are those that the record vouches for."""

    head: StreamHead
    event: PeriodClosed | PeriodArchived
    line: bytes
    heads: list[StreamHead]


def seals(journal: Journal, kind: str) -> list[Seal]:
    return [seal for name in journal.streams(kind) if (seal := seal_of(journal, name))]


def seal_of(journal: Journal, stream: str) -> Seal | None:
    """None unless the record is finished. It is for `verify` to report a damaged one."""
    source, head = source_in(journal, stream), Head()
    with suppress(BadInput):
        if record := sealed(source.scan(head)):
            with source.open() as file:
                file.seek(head.start)
                line = file.read(head.offset - head.start).rstrip(b"\r\n") + b"\n"
            own = StreamHead(stream=stream, seq=head.seq, hash=head.hash.decode())
            return Seal(own, record.event, line, record.heads)
    return None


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


def attest_later(journal: Journal, stream: str, by: Attester) -> list[str]:
    """Give a record what it lacks, and name the files that were asked for and are there already.

    Those stay: an earlier timestamp proves more, and a wrong signature is what shows a forgery.
    """
    seal = seal_of(journal, stream)
    assert seal
    had = attestations_of(journal, stream)
    lacking = Attester(
        None if SIGNATURE in had else by.key, None if TIMESTAMP in had else by.authority
    )
    keep_attestations(journal, stream, lacking.attest(seal.line))
    return [stream + suffix for suffix in had if suffix in by.suffixes]


def keep_attestations(journal: Journal, stream: str, files: Mapping[str, bytes]) -> None:
    for suffix, data in files.items():
        journal.store_file(stream + suffix, [data])


def kept_statement(journal: Journal, statement: Statement) -> Path:
    return journal.root / "statements" / Path(statement.sha256).name
