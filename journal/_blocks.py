"""Reading the sound stretches of a stream in bulk, from any line on.

A line's hash can be checked from the line before it, so stretches can be read side by side. This
stops at anything unusual, and leaves it to the ordinary reader to say what it is.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import IO

from msgspec import MsgspecError

from runtally.journal._line import MAX_LINE_BYTES, SEAL_BYTES, decode, decode_known
from runtally.journal._reader import Head
from runtally.journal.events import Event

_BLOCK_BYTES = 128 << 10  # small enough that its events stay in the processor's cache
_HASH = slice(-SEAL_BYTES, -2)


def sound_blocks(
    file: IO[bytes], head: Head, end: int, last_seq: int | None = None
) -> Iterator[list[Event]]:
    """The events from `head` to the offset `end` or to `last_seq`. It advances `head`.

    The first line of a stream has checks of its own, so `head` must be past it.
    """
    while head.ends_line and head.offset < end:
        file.seek(head.offset)
        data = file.read(min(_BLOCK_BYTES, end - head.offset))
        if b"\n" not in data:
            data += file.readline(min(MAX_LINE_BYTES, end - head.offset) - len(data))
        lines = data.split(b"\n")[:-1]
        if last_seq is not None:
            del lines[max(last_seq - head.seq, 0) :]
        if not (events := _checked(lines, head)):
            return
        head.offset += sum(map(len, lines)) + len(lines)
        head.seq, head.hash, head.line = events[-1].seq, lines[-1][_HASH], head.line + len(lines)
        head.start = head.offset - len(lines[-1]) - 1
        yield events


def _checked(lines: list[bytes], head: Head) -> list[Event]:
    hashes = [head.hash, *[line[_HASH] for line in lines]]
    found = [
        sha256(h + line[:-SEAL_BYTES]).hexdigest() for h, line in zip(hashes, lines, strict=False)
    ]
    if '"}'.join([*found, ""]).encode() != b"".join([line[-SEAL_BYTES:] for line in lines]):
        return []
    try:
        events: list[Event] = list(map(decode_known, lines))
    except (MsgspecError, ValueError, RecursionError):
        return []
    in_order = [e.seq for e in events] == list(range(head.seq + 1, head.seq + 1 + len(events)))
    return events if in_order else []


def head_near(file: IO[bytes], offset: int) -> Head | None:
    """What the next whole line after `offset` claims. Nothing in it is verified."""
    file.seek(offset)
    start = offset + len(file.readline(MAX_LINE_BYTES))
    line = file.readline(MAX_LINE_BYTES)
    if line.endswith(b"\n") and (event := decode(line)):
        return Head(event.seq, line[:-1][_HASH], event.seq, start + len(line), start=start)
    return None
