"""Folding a journal's streams against a bill."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.reading import Source, doubled_calls, each_stream
from runtally.journal import BadInput, Entry, Head
from runtally.journal.events import StreamHead
from runtally.projections import audit
from runtally.projections.costs import Fingerprints, Rates, priced
from runtally.projections.fold import fold

Seqs = Mapping[str, int]  # an event's number in each stream


class FoldedStream(Struct):
    source: Source
    fingerprints: Sequence[int]
    books: audit.Books
    head: StreamHead
    late: audit.LateEvents


def reconcile(
    bill: audit.Bill,
    streams: Sequence[Source],
    rates: Rates,
    scheduler: str | None = None,
    label: str | None = None,
) -> audit.Reconciliation:
    if label and not any(cover.money for cover in bill.covers):
        raise BadInput("--by splits what was billed, so it needs a statement of costs.")
    folded = fold_streams(streams, bill.scope(label), rates, scheduler=scheduler)
    return reconciled(bill, folded, rates, label)


def reconciled(
    bill: audit.Bill, folded: Sequence[FoldedStream], rates: Rates, label: str | None = None
) -> audit.Reconciliation:
    view = audit.reconciliation(
        bill, audit.merge_books(part.books for part in folded), rates, label
    )
    doubled = doubled_calls({part.source: part.fingerprints for part in folded})
    warnings = [f"Some {each.words}. Run `runtally verify`." for each in doubled]
    return replace(view, warnings=view.warnings + warnings)


def fold_streams(
    streams: Sequence[Source],
    scope: audit.Scope,
    rates: Rates,
    *,
    up_to: Seqs | None = None,
    late_after: Seqs | None = None,
    scheduler: str | None = None,
) -> list[FoldedStream]:
    """`up_to` is where to stop in each stream. What follows `late_after` is counted as late."""
    return each_stream(partial(_fold, scope, rates, up_to or {}, late_after), streams, scheduler)


def _fold(
    scope: audit.Scope, rates: Rates, up_to: Seqs, late_after: Seqs | None, source: Source
) -> FoldedStream:
    stream, head = source.stream, Head()
    late = audit.LateFold(stream, (late_after or {}).get(stream, 0), scope, rates.rules)
    marks = Fingerprints()
    items = priced(_entries(source, head, up_to.get(stream), marks), rates)
    books = fold(
        items, audit.BooksFold(stream, scope, rates.rules), *([] if late_after is None else [late])
    )
    reached = StreamHead(stream=stream, seq=head.seq, hash=head.hash.decode())
    return FoldedStream(source, marks.view(), books, reached, late.view())


def _entries(
    source: Source, head: Head, last_seq: int | None, marks: Fingerprints
) -> Iterator[Entry]:
    for entry in source.scan(head):
        marks.step(entry)
        yield entry
        if last_seq is not None and head.seq >= last_seq:
            return
