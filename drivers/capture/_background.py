"""Usage that arrives late: a poll for a background response corrects the dispatch that began it."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from runtally.drivers.reading import Source, sources
from runtally.journal import (
    MAX_LINE_BYTES,
    RUNS,
    BadInput,
    Conflict,
    DamagedJournal,
    Head,
    Journal,
    Writer,
)
from runtally.journal.events import DispatchCorrected, DispatchEnded
from runtally.projections.costs import Dispatch, Pairing

KEPT_STREAMS = 4


class BackgroundResponses:
    """Finds the dispatch in any run of the journal, and corrects it once, whoever else polls."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._streams: dict[str, _StreamResponses] = {}  # the latest few that had one
        self._lock = threading.Lock()

    def settle(self, polled: DispatchEnded) -> None:
        if not (polled.usage_final and polled.response_id):
            return
        with self._lock:
            if any(self._settle_in(stream, polled) for stream in list(self._streams)):
                return
            for source in reversed(sources(self._journal, RUNS)):
                if source.stream not in self._streams and _mentions(
                    source.path, polled.response_id
                ):
                    if len(self._streams) >= KEPT_STREAMS:
                        self._streams.pop(next(iter(self._streams))).close()
                    self._streams[source.stream] = _StreamResponses(self._journal, source)
                    if self._settle_in(source.stream, polled):
                        return

    def close(self) -> None:
        with self._lock:
            for responses in self._streams.values():
                responses.close()

    def _settle_in(self, stream: str, polled: DispatchEnded) -> bool:
        try:
            return self._streams[stream].settle(polled)
        except (BadInput, DamagedJournal):  # It was moved or salvaged, so look for it afresh.
            self._streams.pop(stream).close()
            return False


class _StreamResponses:
    """One stream's dispatches by response id: None once measured. Each line is read once."""

    def __init__(self, journal: Journal, source: Source) -> None:
        self._journal, self._source = journal, source
        self._head, self._pairing = Head(), Pairing()
        self._responses: dict[str | None, Dispatch | None] = {}
        self._writer: Writer | None = None

    def settle(self, polled: DispatchEnded) -> bool:
        """Whether the response belongs to this stream."""
        self._catch_up()
        while dispatch := self._responses.get(polled.response_id):
            self._writer = self._writer or self._journal.writer(self._source.stream)
            with suppress(Conflict):
                self._writer.append(_correction(dispatch, polled), expected_seq=self._head.seq)
                return True
            self._catch_up()
        return polled.response_id in self._responses

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _catch_up(self) -> None:
        for entry in self._source.scan(self._head):
            for dispatch in self._pairing.step(entry):
                measured = dispatch.kind == "measured" or dispatch.sign < 0
                self._responses[dispatch.ended.response_id] = None if measured else dispatch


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


def _mentions(path: Path, response_id: str) -> bool:
    """Far quicker than verifying every stream in the journal."""
    wanted = response_id.encode()
    with suppress(OSError), path.open("rb") as file:
        return any(wanted in line for line in iter(partial(file.readline, MAX_LINE_BYTES), b""))
    return False
