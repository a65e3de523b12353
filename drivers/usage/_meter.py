"""One response's bytes in, and the dispatch events that they justify out. No I/O lives here.

The play loop and capture both use this, so they cannot disagree about usage.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from time import monotonic

import msgspec

from runtally.drivers.usage._anthropic import read_messages
from runtally.drivers.usage._bedrock import read_converse, usage_in_headers
from runtally.drivers.usage._cohere import read_cohere
from runtally.drivers.usage._gemini import read_generate_content
from runtally.drivers.usage._json import Json, dig, short, storable, text
from runtally.drivers.usage._openai import read_chat, read_responses
from runtally.drivers.usage._reading import Reading
from runtally.drivers.usage._splitters import (
    MAX_EVENT_BYTES,
    EventSplitter,
    FrameSplitter,
    splitter_for,
)
from runtally.journal.events import DispatchEnded, DispatchMetered, Outcome, Usage
from runtally.projections.providers import Api

# Each journalled reading costs a sync, and some APIs give a running total in every chunk.
METER_EVERY_S = 1.0
MAX_ERROR_CHARS = 500

_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "x-amzn-requestid")
_ERROR_CODE = re.compile(r"[\w.]{1,64}", re.ASCII)
_decode = msgspec.json.Decoder(float_hook=Decimal).decode
# Each takes one message: a whole body, or an event of a stream. It raises ValueError for usage that
# lacks a count or holds an impossible one.
READERS: dict[Api, Callable[[Reading, Json], None]] = {
    "messages": read_messages,
    "chat_completions": read_chat,
    "responses": read_responses,
    "generate_content": read_generate_content,
    "converse": read_converse,
    "cohere": read_cohere,
}


class Meter:
    """Never raises for what a provider sends: a body that it cannot read has no usage."""

    def __init__(
        self,
        dispatch_id: str,
        api: Api,
        on_message: Callable[[Json], None] | None = None,
        *,
        region: str | None = None,
    ) -> None:
        """`region` is the one that the request's address names, if any."""
        self.reading = Reading(region=region)
        self.status: int | None = None
        self._dispatch_id, self._read, self._on_message = dispatch_id, READERS[api], on_message
        self._began = monotonic()
        self._request_id: str | None = None
        self._splitter: EventSplitter | FrameSplitter | None = None
        self._body: bytearray | None = bytearray()  # a body that is not a stream, until too large
        self._counted_in_headers: Json | None = None
        self._misread = False
        self._metered: tuple[tuple[Usage, ...], float] = ((), -METER_EVERY_S)

    def open(self, status: int, headers: Mapping[str, str]) -> None:
        self.status = status
        self._request_id = next(filter(None, map(headers.get, _REQUEST_ID_HEADERS)), None)
        self.reading.tier = headers.get("x-amzn-bedrock-service-tier")
        self._counted_in_headers = usage_in_headers(headers)

    def feed(self, chunk: bytes) -> DispatchMetered | None:
        """Take decoded bytes. Gives an event when they hold usage that is worth journalling."""
        if self._splitter is None and self._body is not None:
            self._body += chunk
            if self._body.startswith(BOM_UTF8):
                del self._body[: len(BOM_UTF8)]
            if splitter := splitter_for(bytes(self._body[:64])):
                self._splitter, chunk, self._body = splitter, bytes(self._body), None
            elif len(self._body) > MAX_EVENT_BYTES:
                self._body = None
        if self._splitter is None:
            return None
        try:
            for data in self._splitter.feed(chunk):
                self._read_message(data)
        except ValueError:
            self._splitter, self._misread = None, True
        return self._metered_event()

    def end(self, failure: Outcome | None = None, error: str | None = None) -> DispatchEnded:
        """`failure` is what went wrong on the connection, if anything did."""
        reading = self.reading
        streamed = self._splitter is not None
        for data in self._splitter.finish() if self._splitter else ():
            self._read_message(data, last=True)
        if self._body:
            reading.closed = self._read_message(bytes(self._body))
        if self._counted_in_headers and not reading.usage:
            with suppress(ValueError):
                read_converse(reading, self._counted_in_headers)
        outcome: Outcome = "completed"
        if (self.status or 0) >= 400 or reading.error:
            outcome = "error"
        elif not reading.closed:
            outcome = failure or ("cut" if streamed else "completed")
        why = reading.error or (None if outcome == "completed" else error)
        if 300 <= (self.status or 0) < 400:  # Not rejected: a redirect may follow the work.
            why = why or f"HTTP {self.status}, a redirect"
        final = reading.closed and not (reading.pending or self._misread)
        return DispatchEnded(
            dispatch_id=self._dispatch_id,
            outcome=outcome,
            status=self.status,
            usage=reading.usage,
            usage_final=final and bool(reading.usage),
            raw_usage=storable(reading.raw_usage),
            request_id=short(self._request_id),
            response_id=short(reading.response_id),
            tier=short(reading.tier),
            region=short(reading.region),
            reported_usd=reading.reported_usd,
            upstream_usd=reading.upstream_usd,
            stop_reason=reading.stop_reason,
            stop_category=reading.stop_category,
            error=why and why[:MAX_ERROR_CHARS],
            elapsed_ms=round((monotonic() - self._began) * 1000),
        )

    def _read_message(self, data: bytes, *, last: bool = False) -> bool:
        """Read one message, and say whether it was JSON."""
        if data.strip() == b"[DONE]":
            self.reading.closed = self.reading.done = True
            return True
        try:
            decoded = _decode(data)
        except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError):
            self._misread |= bool(data.strip()) and not last  # It may have held the last usage.
            return False
        for message in decoded if isinstance(decoded, list) else [decoded]:
            if not isinstance(message, dict):
                continue
            self.reading.error = _error(message) or self.reading.error
            self.reading.error_code = _error_code(message) or self.reading.error_code
            try:
                self._read(self.reading, message)
            except (ValueError, ArithmeticError):
                self._misread = True
            if self._on_message:
                self._on_message(message)
        return True

    def _metered_event(self) -> DispatchMetered | None:
        reading, (usage, when), now = self.reading, self._metered, monotonic()
        if reading.closed or reading.usage == usage:
            return None
        if now - when < METER_EVERY_S and not reading.stop_reason:
            return None
        self._metered = reading.usage, now
        return DispatchMetered(
            dispatch_id=self._dispatch_id,
            usage=reading.usage,
            response_id=short(reading.response_id),
            tier=short(reading.tier),
            region=short(reading.region),
        )


def _error(message: Json) -> str | None:
    if message.get("type") == "error" or message.get("error"):
        reason = text(message, "error", "message") or text(message, "error")
        return reason or text(message, "message") or "an error with no message"
    return None


def _error_code(message: Json) -> str | None:
    if error := message.get("error") or dig(message, "response", "error"):
        words = (text(error, key) for key in ("code", "type", "status"))
        return next((word for word in words if word and _ERROR_CODE.fullmatch(word)), None)
    return None
