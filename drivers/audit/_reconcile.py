"""Folding a journal's streams against a bill."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from runtally.drivers.reading import Source, each_stream
from runtally.journal import Entry, Head
from runtally.journal.events import Coverage, StreamHead
from runtally.projections import audit
from runtally.projections.costs import Rates, priced
from runtally.projections.fold import fold

Seqs = Mapping[str, int]  # an event's number in each stream


class FoldedStream(Struct):
    books: audit.Books
    head: StreamHead
    late: audit.LateEvents


def reconcile(
    bill: audit.Bill, streams: Sequence[Source], rates: Rates, scheduler: str | None = None
) -> audit.Reconciliation:
    return reconciled(bill, fold_streams(streams, bill.covers, rates, scheduler=scheduler), rates)


def reconciled(
    bill: audit.Bill, folded: Sequence[FoldedStream], rates: Rates
) -> audit.Reconciliation:
    return audit.reconciliation(bill, audit.merge_books(part.books for part in folded), rates)


def fold_streams(
    streams: Sequence[Source],
    covers: Sequence[Coverage],
    rates: Rates,
    *,
    up_to: Seqs | None = None,
    late_after: Seqs | None = None,
    scheduler: str | None = None,
) -> list[FoldedStream]:
    """`up_to` is where to stop in each stream. What follows `late_after` is counted as late."""
    return each_stream(partial(_fold, covers, rates, up_to or {}, late_after), streams, scheduler)


def _fold(
    covers: Sequence[Coverage], rates: Rates, up_to: Seqs, late_after: Seqs | None, source: Source
) -> FoldedStream:
    stream, head = source.stream, Head()
    late = audit.LateFold(stream, (late_after or {}).get(stream, 0), covers, rates.rules)
    items = priced(_entries(source, head, up_to.get(stream)), rates)
    books = fold(
        items, audit.BooksFold(stream, covers, rates.rules), *([] if late_after is None else [late])
    )
    reached = StreamHead(stream=stream, seq=head.seq, hash=head.hash.decode())
    return FoldedStream(books, reached, late.view())


def _entries(source: Source, head: Head, last_seq: int | None) -> Iterator[Entry]:
    for entry in source.scan(head):
        yield entry
        if last_seq is not None and head.seq >= last_seq:
            return
