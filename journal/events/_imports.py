"""Events that let an import be repeated without adding anything.

A row of a log is known by a digest of its content. A row that made a dispatch needs no event here,
since its digest is that dispatch's id.
"""

from runtally.journal.events._base import Count, Event, Name


class SourceOpened(Event, tag="source.opened", frozen=True, kw_only=True):
    """An import read this file. `first_row` finds the stream again once the file has grown.

    `checked` says that its rows were checked for unknown fields and reused ids, as 0.1 did not.
    """

    path: str
    sha256: Name
    size_bytes: Count
    first_row: Name | None = None
    checked: bool = False


class SourceRead(Event, tag="source.read", frozen=True, kw_only=True):
    """All of a folder's file is in the journal, so it need not be read until it changes.

    `stamp` is a digest of its path, its size, its times and the import's flags.
    """

    stamp: Name


class RowMerged(Event, tag="row.merged", frozen=True, kw_only=True):
    """A row described a response that was already journalled, so it made no dispatch.

    `into` is the stream that holds the response, if that is another one.
    """

    row: Name
    into: Name | None = None


class RowLeftOpen(Event, tag="row.left_open", frozen=True, kw_only=True):
    """The dispatch just before this came from a table's last line, which had no line end.

    It is withdrawn if that line turns out to go on. `digest` is of its `chars` characters.
    """

    row: Name
    line: Count
    chars: Count
    digest: Name


class LineRejected(Event, tag="line.rejected", frozen=True, kw_only=True):
    """A line could not be read.

    `stage` and `file` tell a run's files apart. `file` is its `first_row`, else its path.
    """

    row: Name
    stage: str | None = None
    file: str | None = None
    line: Count
    reason: str


class LineRestored(Event, tag="line.restored", frozen=True, kw_only=True):
    """A later import found that the rejected line had been completed, corrected or removed."""

    row: Name


class ImportWithdrawn(Event, tag="import.withdrawn", frozen=True, kw_only=True):
    """This import is taken back, and its rows may be imported again. Its withdrawals follow."""

    author: str
    reason: str
