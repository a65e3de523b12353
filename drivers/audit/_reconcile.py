"""A journal's streams against a bill."""

from collections.abc import Sequence

from runtally.drivers.reading import Source, summarize
from runtally.journal import BadInput, Journal
from runtally.projections.audit import Bill, Reconciliation, books_of, reconciliation
from runtally.projections.costs import Rates, Tally, merge_tallies


def tally_for(
    bill: Bill,
    streams: Sequence[Source],
    rates: Rates,
    *,
    cache_in: Journal | None = None,
    scheduler: str | None = None,
) -> Tally:
    by_request = bill.scope().by_request
    parts = summarize(streams, rates, by_request=by_request, cache_in=cache_in, scheduler=scheduler)
    return merge_tallies(part.tally for part in parts)


def reconciled(bill: Bill, tally: Tally, rates: Rates, label: str | None = None) -> Reconciliation:
    if label and not any(cover.money for cover in bill.covers):
        raise BadInput("--by splits what was billed, so it needs a statement of costs.")
    return reconciliation(bill, books_of(tally, bill.scope(label), rates.rules), rates, label)


def reconcile(
    bill: Bill,
    streams: Sequence[Source],
    rates: Rates,
    *,
    label: str | None = None,
    cache_in: Journal | None = None,
) -> Reconciliation:
    return reconciled(bill, tally_for(bill, streams, rates, cache_in=cache_in), rates, label)
