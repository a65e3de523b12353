"""The events with which an import, an undo or a merge changes a dispatch that is journalled."""

from msgspec.structs import replace

from runtally.journal.events import DispatchCorrected, DispatchEnded, DispatchWithdrawn
from runtally.projections.costs import Dispatch, says_more
from runtally.projections.records import Record


def correction(held: Dispatch, after: DispatchEnded, author: str, reason: str) -> DispatchCorrected:
    """It keeps the dispatch's own ids, and its place among its stream's rates."""
    started, before = held.started, held.ended
    after = replace(
        after, seq=before.seq, dispatch_id=started.dispatch_id, request_id=before.request_id
    )
    return DispatchCorrected(
        started=started, before=before, after=after, author=author, reason=reason
    )


def fuller_record(held: Record, call: Dispatch, source: str) -> DispatchCorrected | None:
    """The correction that another record makes, if it says more and no person has spoken."""
    if held.dispatch and not held.by_hand and says_more(call, held.dispatch):
        reason = f"{source} has a fuller record of the same call"
        return correction(held.dispatch, call.ended, "import", reason)
    return None


def withdrawal(held: Dispatch, author: str, reason: str) -> DispatchWithdrawn:
    return DispatchWithdrawn(started=held.started, ended=held.ended, author=author, reason=reason)
