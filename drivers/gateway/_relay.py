"""One request's way to its upstream and back: its intent, then its bytes, then its end."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Protocol

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from starlette.types import Receive, Send
from yarl import URL

from runtally.drivers.capture import ModelRequest, Outgoing, ResponseReader, decoder, poll_reader
from runtally.drivers.gateway._bodies import Estimate
from runtally.drivers.gateway._errors import GatewayError
from runtally.drivers.gateway._routes import Route
from runtally.journal import Refused, RuntallyError
from runtally.journal.events import DispatchEnded, DispatchStarted, Event, Outcome

CONNECT_TIMEOUT_S = 10
# A JSON answer up to this size is passed on whole, so that a cut one can still become an error.
WHOLE_JSON_BYTES = 1 << 20
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade alt-svc".split()
)
_UNSENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)
_log = logging.getLogger("runtally.gateway")
Header = tuple[bytes, bytes]


class Recorder(Protocol):
    """Where a gateway's events go. Each method returns once its event is on disk."""

    async def start(self, started: DispatchStarted, estimate: Estimate | None, /) -> object:
        """Raise `Refused` to refuse the call. After any error, its request is not sent.

        `estimate` is None for a call that is not billed by tokens that we can read.
        """

    async def append(self, event: Event, /) -> object:
        """Takes a dispatch's later events."""

    async def settle(self, polled: DispatchEnded, /) -> object:
        """Takes what a poll for a background response said. By default it is ignored."""
        return None


@dataclass
class Call:
    """A request that is ready to leave. One that costs nothing has no `asked` or `started`."""

    route: Route
    url: str
    outgoing: Outgoing
    headers: list[tuple[str, str]]
    body: bytes
    asked: ModelRequest | None = None
    started: DispatchStarted | None = None
    estimate: Estimate | None = None


def end_to_end(headers: Iterable[Header]) -> list[Header]:
    """With names in lower case, and without the headers that concern one connection."""
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection")
    local = _HOP_BY_HOP.union(listed.lower().replace(b" ", b"").split(b","))
    return [header for header in lowered if header[0] not in local]


async def _next_chunk(body: aiohttp.StreamReader) -> bytes:
    # After a cut, aiohttp's public reads raise at once, though the closing usage may be unread.
    try:
        return await body.readany()
    except aiohttp.ClientPayloadError:
        if unread := body._read_nowait(-1):  # noqa: SLF001
            return unread
        raise


class Relay:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        recorder: Recorder,
        timeout_s: float,
        call: Call,
        send: Send,
    ) -> None:
        self._session, self._recorder, self._timeout_s = session, recorder, timeout_s
        self._call, self._send = call, send
        self._reader: ResponseReader | None = None
        self._ending: asyncio.Task[None] | None = None
        self._answering = False
        self._between_events = False

    async def run(self, receive: Receive) -> None:
        """Raises `GatewayError` only while the caller has been sent nothing."""
        await self._start()
        forwarding = asyncio.create_task(self._forward())
        hang_up = asyncio.ensure_future(receive())
        hang_up.add_done_callback(lambda _: forwarding.cancel())
        try:
            await asyncio.wait([forwarding])
        finally:
            hang_up.cancel()
            await self._end("cancelled")
        if not forwarding.cancelled():
            forwarding.result()

    async def _start(self) -> None:
        call = self._call
        if call.asked and call.started:
            try:
                await self._recorder.start(call.started, call.estimate)
            except Refused as refusal:
                # Codex retries a 402, and Claude Code answers a 400 with simpler requests.
                status = 400 if call.asked.api == "responses" else 402
                raise GatewayError(status, refusal.code, str(refusal)) from None
            except RuntallyError as error:
                _log.error("A call was not sent. %s", error)
                message = f"The call was not sent, since it could not be recorded. {error}"
                raise GatewayError(503, "not_recorded", message) from None
            self._reader = call.asked.reader(call.started.dispatch_id)
        else:
            self._reader = poll_reader(call.outgoing)

    async def _forward(self) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                response = await self._request()
            async with response:
                await self._pass_back(response)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as fault:
            outcome, error = self._explain(fault)
            await self._end(outcome, type(fault).__name__)
            if not self._answering:
                raise error from None
            if self._between_events:
                await self._send_body(error.event(self._call.asked and self._call.asked.api))
            # The answer is left unfinished, so the server drops the connection as the upstream did.

    def _request(self) -> Awaitable[aiohttp.ClientResponse]:
        call = self._call
        # A stream may stay open for minutes, and need not hold its prompt meanwhile.
        body, call.body, call.outgoing = call.body, b"", call.outgoing._replace(body=b"")
        return self._session.request(
            call.outgoing.method,
            URL(call.url, encoded=True),
            headers=call.headers,
            data=body or None,
            proxy=call.route.proxy,
            allow_redirects=False,
        )

    async def _pass_back(self, response: aiohttp.ClientResponse) -> None:
        headers, reader, body = response.headers, self._reader, response.content
        encoding = headers.get("content-encoding")
        if reader:
            reader.open(response.status, headers, decoder(httpx, encoding))
        if self._call.started and 300 <= response.status < 400:
            await self._end()
            message = (
                f"{self._call.route.host} answered with a redirect, and a call that followed it "
                "would not be recorded. Give the final address as the upstream."
            )
            raise GatewayError(502, "upstream_redirect", message)
        size = response.content_length
        whole = response.content_type == "application/json" and 0 < (size or 0) <= WHOLE_JSON_BYTES
        if not whole:
            await self._send_head(response)
        plain_events = response.content_type == "text/event-stream" and not (encoding or size)
        self._between_events, tail = plain_events, b""
        while True:
            # aiohttp's own timer stops at a malformed chunk, and its read then waits for ever.
            async with asyncio.timeout(self._timeout_s):
                chunk = await (body.read() if whole else _next_chunk(body))
            last = body.at_eof()
            # The journal first, so that a caller who has its answer finds the call there.
            if reader and (metered := reader.feed(chunk)):
                await self._record(metered)
            if last or (reader and reader.done):
                await self._end()
            if whole:
                await self._send_head(response)
            await self._send_body(chunk, last=last)
            if last:
                return
            tail = (tail + chunk[-4:])[-4:]
            self._between_events = (
                plain_events and not self._ending and tail.endswith((b"\n\n", b"\r\n\r\n"))
            )

    async def _send_head(self, response: aiohttp.ClientResponse) -> None:
        self._answering, headers = True, end_to_end(response.raw_headers)
        await self._send(
            {"type": "http.response.start", "status": response.status, "headers": headers}
        )

    async def _send_body(self, chunk: bytes, *, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})

    async def _end(self, failure: Outcome | None = None, error: str | None = None) -> None:
        """Only the first call counts, and a caller's hanging up does not interrupt it."""
        if self._reader:
            self._ending = self._ending or asyncio.create_task(
                self._record(self._reader.end(failure, error))
            )
            await asyncio.shield(self._ending)

    async def _record(self, event: Event) -> None:
        """The request has left, so a failure to journal it must not cost the caller its answer."""
        try:
            if self._call.started:
                await self._recorder.append(event)
            elif isinstance(event, DispatchEnded):
                await self._recorder.settle(event)
        except RuntallyError as error:
            _log.warning("A call could not be journalled whole, so it may be unmeasured. %s", error)

    def _explain(self, fault: Exception) -> tuple[Outcome, GatewayError]:
        host = self._call.route.host
        if isinstance(fault, _UNSENT):
            message = f"Cannot reach {host} ({type(fault).__name__}). The request was not sent."
            return "unsent", GatewayError(502, "upstream_down", message, retry=True)
        if isinstance(fault, TimeoutError):
            message = f"{host} sent nothing for {self._timeout_s:g} s. It may bill for the call."
            return "timeout", GatewayError(504, "upstream_timeout", message, retry=True)
        message = f"{host} broke off before the end of its answer. It may bill for the call."
        return "cut", GatewayError(502, "upstream_cut", message, retry=True)
