"""Cutting a streamed body into its messages: server-sent events, and AWS's binary event stream."""

import re
import struct
from base64 import b64decode
from zlib import crc32

import msgspec

MAX_EVENT_BYTES = 64 << 20
# A frame's length, its headers' length and a checksum of the two. Another checksum ends the frame.
_PRELUDE, _CHECKSUM_BYTES = struct.Struct(">III"), 4
_FAULT = re.compile(rb":(?:exception-type|error-code)\x07..(\w+)", re.DOTALL)
_WRAPPED = re.compile(rb'\{\s*"bytes"\s*:\s*"([^"]*)"')


class EventSplitter:
    """Takes server-sent events in chunks of any size, and returns each whole event's data."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._held = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Raises ValueError once an event is over the limit."""
        if not chunk:
            return []
        after_cr, self._after_cr = self._after_cr, chunk.endswith(b"\r")
        events = []
        for piece in (chunk.removeprefix(b"\n") if after_cr else chunk).splitlines(keepends=True):
            self._line.append(piece)
            self._held += len(piece)
            if self._held > MAX_EVENT_BYTES:
                raise ValueError("an event is over the limit of 64 MiB")
            if piece.endswith((b"\n", b"\r")):
                events += self._end_line()
        return events

    def finish(self) -> list[bytes]:
        """The last event, where the body ends without the blank line that should close it."""
        return self._end_line() + self._end_line()

    def _end_line(self) -> list[bytes]:
        line, self._line = b"".join(self._line).rstrip(b"\r\n"), []
        if line.startswith(b"data:") or line == b"data":
            self._data.append(line[5:].removeprefix(b" "))
        if line:
            return []
        data, self._data, self._held = self._data, [], 0
        return [b"\n".join(data)] if data else []


class FrameSplitter:
    """As `EventSplitter`, for the frames of Amazon Bedrock's streams."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """Raises ValueError for a frame that is broken or over the limit."""
        held, messages = self._held, []
        held += chunk
        while len(held) >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(held)
            start = _PRELUDE.size + headers_size
            if checksum != crc32(held[:8]) or not start < size <= MAX_EVENT_BYTES:
                raise ValueError("a frame is broken")
            if len(held) < size:
                break
            headers, payload = held[_PRELUDE.size : start], held[start : size - _CHECKSUM_BYTES]
            messages.append(_message(bytes(headers), bytes(payload)))
            del held[:size]
        return messages

    def finish(self) -> list[bytes]:
        return []


def _message(headers: bytes, payload: bytes) -> bytes:
    if fault := _FAULT.search(headers):
        name = fault[1].decode()
        return msgspec.json.encode({"error": {"type": name, "message": name}})
    # InvokeModel wraps each of the model's own messages.
    return b64decode(wrapped[1]) if (wrapped := _WRAPPED.match(payload)) else payload


def splitter_for(start: bytes) -> EventSplitter | FrameSplitter | None:
    """Judged by a body's first bytes, since gateways label streams wrongly."""
    if start.lstrip().startswith((b"data:", b"event:", b"id:", b"retry:", b":")):
        return EventSplitter()
    return FrameSplitter() if start.startswith(b"\0") else None
