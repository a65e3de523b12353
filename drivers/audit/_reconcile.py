"""Folding a journal's streams against a bill."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.reading import Source, each_stream
from runtally.journal import Head
from runtally.journal.events import Coverage, StreamHead
from runtally.projections.admissions import admission_in
from runtally.projections.audit import (
    Bill,
    Books,
    BooksFold,
    Reconciliation,
    merge_books,
    reconciliation,
)
from runtally.projections.costs import Rates


class Folded(Struct):
    """`hosts_streams` names the streams that this one says came from a host."""

    books: Books
    head: StreamHead
    hosts_streams: tuple[str, ...]


def reconcile(
    bill: Bill, streams: Sequence[Source], rates: Rates, scheduler: str | None = None
) -> Reconciliation:
    return reconciled(bill, fold_streams(streams, bill.covers, rates, scheduler=scheduler))


def reconciled(bill: Bill, folded: Sequence[Folded]) -> Reconciliation:
    return reconciliation(bill, merge_books(part.books for part in folded))


def fold_streams(
    streams: Sequence[Source],
    covers: Sequence[Coverage],
    rates: Rates,
    up_to: Mapping[str, int] | None = None,
    scheduler: str | None = None,
) -> list[Folded]:
    """`up_to` gives the last `seq` to read in each stream."""
    folded = each_stream(partial(_fold, covers, rates, up_to or {}), streams, scheduler)
    # A host paid for the calls in its runs, so they are on no bill of ours.
    hosts = {stream for part in folded for stream in part.hosts_streams}
    return [
        replace(part, books=Books(omissions=part.books.omissions))
        if part.head.stream in hosts
        else part
        for part in folded
    ]


def _fold(
    covers: Sequence[Coverage], rates: Rates, up_to: Mapping[str, int], source: Source
) -> Folded:
    fold, head = BooksFold(source.stream, covers, rates), Head()
    admission = admission_in(source.stream)
    last_seq = up_to.get(source.stream)
    for entry in source.scan(head):
        fold.step(entry)
        if admission:
            admission.step(entry)
        if last_seq is not None and head.seq >= last_seq:
            break
    reached = StreamHead(stream=source.stream, seq=head.seq, hash=head.hash.decode())
    return Folded(fold.view(), reached, admission.hosts_streams if admission else ())
