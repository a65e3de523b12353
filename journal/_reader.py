"""Reading a stream in constant memory, checking every hash. Problems are values, not errors."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Literal

from msgspec import Struct

from runtally.journal._line import (
    GENESIS,
    HASH_KEY,
    MAX_LINE_BYTES,
    SEAL_BYTES,
    decode,
    link,
)
from runtally.journal.events import Event, StreamOpened

_SEAL = re.compile(rb'"hash":"([0-9a-f]{64})"}')
_SEAL_END = re.compile(rb'[0-9a-f]{64}"}\Z')
_READ_LIMIT = MAX_LINE_BYTES + len(BOM_UTF8 + b"\r\n")

ProblemCode = Literal[
    "torn_tail", "bad_hash", "seq_gap", "malformed", "line_too_long", "wrong_stream"
]


class Problem(Struct, frozen=True):
    """Something wrong in a stream. `line` counts from 1 and `offset` is in bytes."""

    stream: str
    line: int
    offset: int
    code: str
    message: str

    @property
    def is_damage(self) -> bool:
        """A torn tail is not: a crash or a live writer leaves one, and it was never promised."""
        return self.code != "torn_tail"

    def __str__(self) -> str:
        return f"{self.stream}.jsonl, line {self.line} (byte {self.offset}): {self.message}"


Entry = Event | Problem


class Head(Struct):
    """The end of what has been verified: the last good line, and where the next one starts."""

    seq: int = 0
    hash: bytes = GENESIS
    line: int = 0
    offset: int = 0
    ends_line: bool = True


class _Stretch(Struct):
    """Lines in a row that do not verify. Only what follows tells damage from a torn tail."""

    line: int
    offset: int
    code: ProblemCode = "torn_tail"
    message: str = "these bytes are not an event"
    # What the next line may chain to: the hash on the last bad line, and the one it should have.
    hashes: tuple[bytes, ...] = ()


def scan(file: IO[bytes], stream: str, head: Head, *, check_name: bool = True) -> Iterator[Entry]:
    """Give the events and problems from `head` on, and keep `head` at the last event given."""
    file.seek(head.offset)
    number, end = head.line, head.offset
    bad: _Stretch | None = None
    while raw := file.readline(_READ_LIMIT):
        number, start, end = number + 1, end, end + len(raw)
        if len(raw) == _READ_LIMIT and not raw.endswith(b"\n"):
            end += _skip_line(file)
            bad = bad or _Stretch(number, start)
            bad.code, bad.message = "line_too_long", "the line is over the limit of 1 MiB"
            continue
        mark = len(BOM_UTF8) if start == 0 and raw.startswith(BOM_UTF8) else 0
        line = raw[mark:].rstrip(b"\r\n")
        size = _sealed_size(line, head.hash, bad.hashes if bad else ())
        event = decode(line[:size]) if size else None
        if event is None:
            bad = _extend(bad or _Stretch(number, start), line, size, head)
            continue

        if bad:
            code = "malformed" if bad.code == "torn_tail" else bad.code
            yield Problem(stream, bad.line, bad.offset, code, bad.message)
            bad = None
        elif event.seq != head.seq + 1:
            yield Problem(stream, number, start, "seq_gap", _gap(head, event))
        if number == 1 and (why := _not_opening(event, stream if check_name else None)):
            yield Problem(stream, number, start, "wrong_stream", why)

        head.seq, head.hash, head.line = event.seq, line[size - SEAL_BYTES : size - 2], number
        head.ends_line = size == len(line) and raw.endswith(b"\n")
        head.offset = end if head.ends_line else start + mark + size
        yield event
        if size < len(line):
            bad = _extend(_Stretch(number, head.offset), line[size:], 0, head)
            if bad.code != "torn_tail":
                bad.code, bad.message = "malformed", "the line holds more than one event"
        elif not head.ends_line:
            return  # A live writer may add the line's end, which must not pass for a blank line.

    if bad:
        if bad.code == "torn_tail":
            bad.message = f"the last {end - bad.offset:,} bytes are an unfinished write"
        yield Problem(stream, bad.line, bad.offset, bad.code, bad.message)


def _sealed_size(line: bytes, previous: bytes, others: tuple[bytes, ...]) -> int:
    """How many of the line's bytes verify: all, those before a damaged line end, or none."""
    if link(previous, line[:-SEAL_BYTES]) + b'"}' == line[-SEAL_BYTES:]:
        return len(line)
    if seal := _SEAL.search(line):
        body = line[: seal.start(1)]
        if any(link(candidate, body) == seal[1] for candidate in (previous, *others)):
            return seal.end()
    return len(line) if any(_sealed_size(line, other, ()) for other in others) else 0


def _extend(bad: _Stretch, line: bytes, sealed_size: int, head: Head) -> _Stretch:
    if not _was_whole(line):
        return bad
    previous = bad.hashes[0] if bad.hashes else head.hash
    bad.hashes = (line[-SEAL_BYTES:-2], link(previous, line[:-SEAL_BYTES]))
    # A power cut leaves sectors of NUL, even inside a line whose end reached the disk.
    if bad.code != "torn_tail" or line.startswith(b"\0") or b"\0\0" in line:
        return bad
    event = decode(line)
    if event is None and sealed_size:
        bad.code, bad.message = "malformed", "the line is not one event, or is nested too deeply"
    elif event and event.seq != head.seq + 1:
        bad.code, bad.message = "seq_gap", _gap(head, event)
    else:
        bad.code, bad.message = "bad_hash", "the hash is wrong: this line or the last was changed"
    return bad


def _was_whole(line: bytes) -> bool:
    """Whether either half of a seal is in place, so that the line was once written to its end."""
    return line[:-SEAL_BYTES].endswith(HASH_KEY) or bool(_SEAL_END.search(line[-SEAL_BYTES:]))


def _gap(head: Head, event: Event) -> str:
    return f"expected event {head.seq + 1} and found {event.seq}: a line was removed or moved"


def _not_opening(event: Event, stream: str | None) -> str | None:
    if not isinstance(event, StreamOpened):
        return "the first line is not stream.opened"
    if stream not in (None, event.stream):
        return f"the file was written as {event.stream}.jsonl"
    return None


def _skip_line(file: IO[bytes]) -> int:
    skipped = 0
    while piece := file.readline(MAX_LINE_BYTES):
        skipped += len(piece)
        if piece.endswith(b"\n"):
            break
    return skipped
