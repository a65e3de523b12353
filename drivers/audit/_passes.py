"""The one verified pass that a close makes over each stream. It never uses the cache."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from runtally.drivers.reading import (
    Source,
    Until,
    doubled_calls,
    each_in_spans,
    fold_on,
    head_at,
    step_on,
)
from runtally.journal import Head
from runtally.journal.events import DispatchEnded, DispatchMetered, StreamHead
from runtally.projections import audit, costs
from runtally.projections.costs import Rates, Tally
from runtally.projections.summary import Recipe, SummaryFold

Seqs = Mapping[str, int]  # an event's number in each stream


class StreamPass(NamedTuple):
    """`tally` and `head` are as far as the close goes, and `now` is to the end, if that differs."""

    source: Source
    head: StreamHead
    tally: Tally
    fingerprints: Sequence[int]
    now: Tally | None
    late: audit.LateEvents


def passes(
    streams: Sequence[Source], scope: audit.Scope, rates: Rates, up_to: Seqs | None = None
) -> list[StreamPass]:
    """With `up_to`, whatever follows those events, or is in another stream, is late."""
    recipe = Recipe(rates, scope.by_request, with_fingerprints=True)
    return each_in_spans(partial(_pass, scope, recipe, up_to), streams)


def closed_result(
    bill: audit.Bill, parts: Sequence[StreamPass], rates: Rates
) -> audit.Reconciliation:
    tally = costs.merge_tallies(part.tally for part in parts)
    view = audit.reconciliation(bill, audit.books_of(tally, bill.scope(), rates.rules), rates)
    doubled = doubled_calls({part.source: part.fingerprints for part in parts})
    warnings = [f"Some {each.words}. Run `runtally verify`." for each in doubled]
    return replace(view, warnings=view.warnings + warnings)


def _pass(
    scope: audit.Scope, recipe: Recipe, up_to: Seqs | None, spread: bool, source: Source
) -> StreamPass:
    stream, head = source.stream, Head()
    fold, last_seq = SummaryFold(stream, recipe), None if up_to is None else up_to.get(stream, 0)
    if last_seq != 0:
        fold_on(source, head, fold, Until(seq=last_seq), spread=spread)
    reached = StreamHead(stream=stream, seq=head.seq, hash=head.hash.decode())
    tally, marks, now = fold.view().tally, fold.fingerprints.found[:], None
    late = audit.LateFold(stream, reached.seq, scope, recipe.rates.rules)
    if up_to is not None and source.size() > head.offset:
        fold.also_tell(late.step)
        step_on(source, head, fold.step)
        for dispatch in fold.unfinished():
            late.step(dispatch)
        now = fold.view().tally
    added = replace(late.view(), hosts_streams=(now or tally).hosts_streams)
    return StreamPass(source, reached, tally, marks, now, added)


def has_late_events(
    source: Source, closed_seq: int, scope: audit.Scope, rules: costs.Rules
) -> bool:
    """Reads from a little before the close's head, unless a call was under way at the close."""

    def late_from(head: Head) -> bool | None:
        """None on meeting a late part of a dispatch that started before `head`."""
        skipped, late = head.seq, audit.LateFold(source.stream, closed_seq, scope, rules)
        dispatches = costs.Priced(Rates(costs.no_catalogue, rules=rules), late)
        for entry in source.scan(head):
            if (
                skipped
                and isinstance(entry, (DispatchMetered, DispatchEnded))
                and entry.seq > closed_seq
                and entry.dispatch_id not in dispatches.pairing.open
            ):
                return None
            dispatches.step(entry)
        return bool(dispatches.view().counts)

    found = late_from(head_at(source, closed_seq))
    return bool(late_from(Head())) if found is None else found
