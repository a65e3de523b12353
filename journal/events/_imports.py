"""Events that let an import be repeated without adding anything.

A row of a log is known by a digest of its content. A row that made a dispatch needs no event here,
since its digest is that dispatch's id.
"""

from runtally.journal.events._base import Count, Event, Name


class SourceOpened(Event, tag="source.opened", frozen=True, kw_only=True):
    """An import read this file. `first_row` finds the stream again once the file has grown."""

    path: str
    sha256: Name
    size_bytes: Count
    first_row: Name | None = None


class RowMerged(Event, tag="row.merged", frozen=True, kw_only=True):
    """A row described a response that was already journalled, so it made no dispatch."""

    row: Name


class LineRejected(Event, tag="line.rejected", frozen=True, kw_only=True):
    """A line could not be read. `stage` tells the files of one folder apart."""

    row: Name
    stage: str | None = None
    line: Count
    reason: str


class LineRestored(Event, tag="line.restored", frozen=True, kw_only=True):
    """A later import found that the rejected line had been completed, corrected or removed."""

    row: Name
