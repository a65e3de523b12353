"""A connection that is dropped when it falls silent. uvicorn times only gaps between requests."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

SILENCE_S = 60


class Connection(H11Protocol):
    """Only a request that is being served earns more time, so dribbling headers earns none."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_again()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.response_complete:
            self._wait_again()

    def resume_writing(self) -> None:  # The client has taken more of a download.
        super().resume_writing()
        self._wait_again()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def _wait_again(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(SILENCE_S, self.transport.abort)
