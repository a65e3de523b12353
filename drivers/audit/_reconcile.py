"""Folding a journal's streams against a bill."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from runtally.drivers._sources import Source
from runtally.drivers._workers import each_stream
from runtally.journal._reader import Entry, Head
from runtally.journal.events._audit import Coverage, StreamHead
from runtally.projections._books import Books, BooksFold, merge
from runtally.projections._prices import Rates
from runtally.projections._reconciliation import Bill, Reconciliation, reconciliation


class Folded(Struct):
    books: Books
    head: StreamHead


def reconcile(
    bill: Bill, streams: Sequence[Source], rates: Rates, scheduler: str | None = None
) -> Reconciliation:
    return reconciled(
        bill, each_stream(partial(_fold, bill.covers, rates, None), streams, scheduler)
    )


def reconciled(bill: Bill, folded: Sequence[Folded]) -> Reconciliation:
    return reconciliation(bill, merge(part.books for part in folded))


def fold_streams(
    streams: Sequence[Source],
    covers: Sequence[Coverage],
    rates: Rates,
    up_to: Mapping[str, int] | None = None,
) -> list[Folded]:
    """`up_to` gives the last `seq` to read in each stream."""
    return each_stream(partial(_fold, covers, rates, up_to), streams)


def _fold(
    covers: Sequence[Coverage], rates: Rates, up_to: Mapping[str, int] | None, source: Source
) -> Folded:
    fold, head = BooksFold(source.stream, covers, rates), Head()
    for entry in _entries(source, head, up_to[source.stream] if up_to else None):
        fold.step(entry)
    reached = StreamHead(stream=source.stream, seq=head.seq, hash=head.hash.decode())
    return Folded(fold.view(), reached)


def _entries(source: Source, head: Head, up_to: int | None) -> Iterator[Entry]:
    for entry in source.scan(head):
        yield entry
        if up_to is not None and head.seq >= up_to:
            return
