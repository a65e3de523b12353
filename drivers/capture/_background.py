"""Usage that arrives late: a poll for a background response corrects the dispatch that began it."""

import threading
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from runtally.drivers.reading import Index
from runtally.journal import Conflict, Journal
from runtally.journal.events import DispatchCorrected, DispatchEnded
from runtally.projections.costs import Dispatch
from runtally.projections.records import Kind, Record, response_key


class BackgroundResponses:
    """Finds the dispatch in any run of the journal, and corrects it once, whoever else polls."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._first = journal, True
        self._lock = threading.Lock()

    def settle(self, polled: DispatchEnded) -> None:
        if not (polled.usage_final and polled.response_id):
            return
        # It is opened for each poll, since a process that forks must not carry a database along.
        with self._lock, Index(self._journal) as index:
            index.refresh(hash_all=self._first)
            self._first = False
            if not (held := _awaiting(index, polled.response_id)):
                return
            stream = held.stream
            with index.writer(stream) as writer:
                while held and held.dispatch:
                    with suppress(Conflict):
                        seq = index.positions[stream].head.seq
                        writer.append(_correction(held.dispatch, polled), expected_seq=seq)
                        return
                    held = _awaiting(index.refresh([stream], hash_all=False), polled.response_id)


def _awaiting(index: Index, response_id: str) -> Record | None:
    """The latest dispatch with that response, unless it is measured already."""
    keys = dict.fromkeys(response_key(stream, response_id) for stream in index.positions)
    now = datetime.now(UTC)
    ended = [r for key in keys for r in index.near(key, now) if r.kind == Kind.ENDED and r.dispatch]
    last = max(ended, key=lambda r: r.dispatch.at if r.dispatch else now, default=None)
    return last if last and last.dispatch and last.dispatch.kind != "measured" else None


def _correction(dispatch: Dispatch, polled: DispatchEnded) -> DispatchCorrected:
    before = dispatch.ended
    after = replace(
        polled,
        dispatch_id=before.dispatch_id,
        request_id=before.request_id,
        elapsed_ms=before.elapsed_ms,
    )
    return DispatchCorrected(
        started=dispatch.started,
        before=before,
        after=after,
        author="capture",
        reason="a later request for the response gave its usage",
    )
