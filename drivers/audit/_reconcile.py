"""A journal's streams against a bill."""

from collections.abc import Iterable, Sequence

from runtally.drivers.reading import Source, summarize
from runtally.journal import BadInput, Journal
from runtally.journal.events import ArchivedCalls, StreamHead
from runtally.projections.audit import Bill, Reconciliation, books_of, reconciliation
from runtally.projections.costs import DAY, Rates, Tally, merge_tallies
from runtally.projections.summary import StreamSummary


def summaries_for(
    bill: Bill,
    streams: Sequence[Source],
    rates: Rates,
    *,
    cache_in: Journal | None = None,
    scheduler: str | None = None,
) -> list[StreamSummary]:
    by_request = bill.scope().by_request
    return summarize(streams, rates, by_request=by_request, cache_in=cache_in, scheduler=scheduler)


def heads_behind(view: Reconciliation, parts: Iterable[StreamSummary]) -> list[StreamHead]:
    """Of the streams that may bear on its figures. A call may be billed a day early or late."""

    def bears(tally: Tally) -> bool:
        days = {row.day for row in tally.rows} | {each.day for each in tally.explanations}
        near = any(view.first_day - DAY <= day <= view.last_day + DAY for day in days)
        return near or bool(tally.partial)

    return [part.head for part in parts if part.head and bears(part.tally)]


def reconciled(
    bill: Bill,
    tally: Tally,
    rates: Rates,
    label: str | None = None,
    *,
    archived: Sequence[ArchivedCalls] = (),
) -> Reconciliation:
    if label and not any(cover.money for cover in bill.covers):
        raise BadInput("--by splits what was billed, so it needs a statement of costs.")
    books = books_of(tally, bill.scope(label), rates.rules, archived)
    return reconciliation(bill, books, rates, label)


def reconcile(
    bill: Bill,
    streams: Sequence[Source],
    rates: Rates,
    *,
    label: str | None = None,
    cache_in: Journal | None = None,
) -> Reconciliation:
    parts = summaries_for(bill, streams, rates, cache_in=cache_in)
    return reconciled(bill, merge_tallies(part.tally for part in parts), rates, label)
