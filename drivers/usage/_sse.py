"""Server-sent events: bytes in, however they are split, and the data of each whole event out."""

MAX_EVENT_BYTES = 64 << 20


class EventSplitter:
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
        if line.startswith(b"data:"):
            self._data.append(line[5:].removeprefix(b" "))
        if line:
            return []
        data, self._data, self._held = self._data, [], 0
        return [b"\n".join(data)] if data else []
