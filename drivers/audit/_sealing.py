"""Ending a record with its signature and timestamp, and keeping the statements of a close."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from runtally.drivers.files import STDIN, open_input
from runtally.drivers.proof import Attester, keep_attestations, kept_statement
from runtally.journal import (
    BadInput,
    Journal,
    Scrubber,
    WriteFailed,
    Writer,
    copy_in,
    draft,
    seal,
    synced_head,
)
from runtally.journal.events import Event, Statement

E = TypeVar("E", bound=Event)


def append_attested(journal: Journal, stream: str, writer: Writer, last: E, by: Attester) -> E:
    """The line is signed before it is written, so a wrong passphrase leaves nothing on record."""
    head, now = synced_head(writer), datetime.now(UTC)
    last = replace(journal.scrub_event(last), seq=head.seq + 1, at=now)
    line, _ = seal(draft(last, Scrubber([])), last.seq, now, head.hash)
    files = by.attest(line)
    copy_in(writer, [last], expected_seq=head.seq)
    try:
        keep_attestations(journal, stream, files)
    except WriteFailed as error:
        raise WriteFailed(f"{stream} is on record, without its signature. {error}") from error
    return last


def keep_statements(journal: Journal, closed: Iterable[Statement], paths: Iterable[Path]) -> None:
    """Those of the files that were closed. A pipe cannot be read again."""
    wanted = {statement.sha256: statement for statement in closed}
    for path in (path for path in paths if path != STDIN and path.is_file()):
        with suppress(BadInput), open_input(path) as file:
            if statement := wanted.get(file.scan.sha256):
                file.handle.seek(0)
                pieces = iter(partial(file.handle.read, 1 << 20), b"")
                journal.store_file(kept_statement(journal, statement), pieces)
