"""Reading a stream in constant memory, checking every hash. Problems are values, not errors."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from typing import IO

from msgspec import Struct

from runtally.journal._bad_lines import HOLE, BadLines, gap_message, sealed_size
from runtally.journal._line import GENESIS, MAX_LINE_BYTES, SEAL_BYTES, decode
from runtally.journal.events import Event, StreamOpened

_READ_LIMIT = MAX_LINE_BYTES + len(BOM_UTF8 + b"\r\n")
_MAX_SKIPPED_MIB = 32  # how far a reader looks for the end of a line that is too long
_SEAL_START = -SEAL_BYTES - len(b"\n")
_LINE_ENDS = (b"\n", b"\r\n")


class Problem(Struct, frozen=True):
    """Something wrong in a stream. `line` counts from 1 and `offset` is in bytes.

    `file` is the path inside the journal, which after a salvage is not the stream's name.
    """

    stream: str
    line: int
    offset: int
    code: str
    message: str
    file: str = ""

    @property
    def is_damage(self) -> bool:
        """False for a torn tail: an unfinished write, whose append never returned."""
        return self.code != "torn_tail"

    def __str__(self) -> str:
        file = self.file or f"{self.stream}.jsonl"
        return f"{file}, line {self.line} (byte {self.offset}): {self.message}"


Entry = Event | Problem


class Head(Struct):
    """The end of what has been verified: the last good line, and where the next one starts.

    `ends_line` is false when that line lacks its line end. `start` is where its event began.
    """

    seq: int = 0
    hash: bytes = GENESIS
    line: int = 0
    offset: int = 0
    ends_line: bool = True
    start: int = 0


def scan(
    file: IO[bytes],
    stream: str,
    head: Head,
    *,
    check_name: bool = True,
    label: str = "",
    unbounded: bool = False,
) -> Iterator[Entry]:
    """Give the events and problems from `head` on, and keep `head` at the last event given.

    A scan gives up at a very long line, unless it is `unbounded`.
    """
    retried_at = None
    while True:
        for entry in _scan(file, stream, head, check_name, label or f"{stream}.jsonl", unbounded):
            if (
                type(entry) is Problem
                and entry.code != "line_too_long"
                and retried_at != head.offset
            ):
                break
            yield entry
        else:
            return
        # A writer may have trimmed a torn tail between two of our reads, so look once more.
        retried_at = head.offset
        file.seek(0, os.SEEK_END)  # This empties the buffer.


def _scan(
    file: IO[bytes], stream: str, head: Head, check_name: bool, label: str, unbounded: bool
) -> Iterator[Entry]:
    file.seek(head.offset)
    number, end = head.line, head.offset
    bad: BadLines | None = None
    while raw := file.readline(_READ_LIMIT):
        start, end = end, end + len(raw)
        # The fast path, for nearly every line. The code after it would give the same answer.
        if start and bad is None and head.ends_line:
            digest = sha256(head.hash + raw[:_SEAL_START]).hexdigest().encode()
            event = decode(raw) if raw[_SEAL_START:] == digest + b'"}\n' else None
            if event is not None and event.seq == head.seq + 1:
                head.seq, head.hash, head.start, head.offset = event.seq, digest, start, end
                head.line = number = number + 1
                yield event
                continue

        skipped = len(BOM_UTF8) if start == 0 and raw.startswith(BOM_UTF8) else 0
        if bad or head.ends_line:
            number += 1
        elif raw in _LINE_ENDS:
            head.offset, head.ends_line = end, True
            continue
        else:  # Something else stands where the last line's end belongs.
            bad = BadLines(number, start, "the line goes on after its event")
            skipped = max(raw.find(b'{"type":', 0, 10), 0)
        if len(raw) == _READ_LIMIT and not raw.endswith(b"\n"):
            found_end, all_nul = _skip_line(file, unbounded)
            end = file.tell()
            if not (found_end and all_nul and raw.endswith(HOLE)):  # as a large write can leave
                bad = bad or BadLines(number, start)
                bad.code, bad.message = "line_too_long", "the line is over the limit of 1 MiB"
                if found_end:
                    continue
                bad.message += ", and so long that the rest of the file was not read"
                break
        line = raw[skipped:].rstrip(b"\r\n")
        size = sealed_size(line, (head.hash, *(bad.hashes if bad else ())))
        event = decode(line[:size]) if size else None
        if event is None:
            bad = bad or BadLines(number, start)
            bad.add(line, raw.endswith(b"\n"), bool(size), head.seq, head.hash)
            continue

        if bad:
            yield Problem(stream, bad.line, bad.offset, *bad.before(number), label)
            bad = None
        elif event.seq != head.seq + 1:
            yield Problem(stream, number, start, "seq_gap", gap_message(head.seq, event), label)
        if start == 0 and (why := opening_problem(event, stream if check_name else None)):
            yield Problem(stream, number, start, "wrong_stream", why, label)
        head.seq, head.hash, head.line = event.seq, line[size - SEAL_BYTES : size - 2], number
        head.start, head.ends_line = start + skipped, size == len(line) and raw.endswith(b"\n")
        if not head.ends_line:
            end = file.seek(head.start + size)
        head.offset = end
        yield event

    if bad:
        yield Problem(stream, bad.line, bad.offset, *bad.at_end(number, end), label)


def opening_problem(event: Event, stream: str | None) -> str | None:
    if not isinstance(event, StreamOpened):
        return "the first line is not stream.opened"
    if stream not in (None, event.stream):
        return f"the file was written as {event.stream}.jsonl"
    return None


def _skip_line(file: IO[bytes], unbounded: bool) -> tuple[bool, bool]:
    """Whether the line's end was found, and whether all that was skipped is NUL."""
    all_nul = True
    for _ in count() if unbounded else range(_MAX_SKIPPED_MIB):
        piece = file.readline(1 << 20)
        all_nul = all_nul and piece.count(0) == len(piece)
        if not piece or piece.endswith(b"\n"):
            return True, all_nul
    return False, all_nul
