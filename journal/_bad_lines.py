"""Classifying lines that do not verify, as a torn tail or as one kind of damage.

A line's seal is its last field: `"hash":"…"}`.
"""

import re
from hashlib import sha256

from msgspec import Struct

from runtally.journal._line import HASH_KEY, SEAL_BYTES, decode, link
from runtally.journal.events import Event

HOLE = b"\0\0"  # One NUL could be a flipped bit.
_SEAL = re.compile(rb'"hash":"([0-9a-f]{64})"}')
_SEAL_END = re.compile(rb'[0-9a-f]{64}"}\Z')


class BadLines(Struct):
    """Bad lines in a row. `code` is None for as long as a crash could have left them all."""

    line: int
    offset: int
    message: str = "these bytes are not an event"
    code: str | None = None
    # What the next line may chain to: the hash on the last bad line, and the one it should have.
    hashes: tuple[bytes, ...] = ()

    def add(self, line: bytes, ended: bool, sealed: bool, seq: int, previous: bytes) -> None:
        """`sealed` says that the line's hash is right. `seq` and `previous` are the last good."""
        event = decode(line)
        has_seal = line[:-SEAL_BYTES].endswith(HASH_KEY) or _SEAL_END.search(line[-SEAL_BYTES:])
        if has_seal:
            previous = self.hashes[0] if self.hashes else previous
            self.hashes = (line[-SEAL_BYTES:-2], link(previous, line[:-SEAL_BYTES]))
        if self.code:
            return
        # A power cut leaves sectors of NUL, even inside a line whose end reached the disk.
        if line.startswith(b"\0") or HOLE in line:
            # A hole takes newlines too. A whole event behind it may have been acknowledged.
            if has_seal and decode(line.rpartition(b"\0")[2]):
                self.code, self.message = "malformed", "there is a hole ahead of a whole event"
        elif sealed:
            self.code, self.message = "malformed", "the line is not one event, or nests too deeply"
        elif event and event.seq != seq + 1:
            self.code, self.message = "seq_gap", gap_message(seq, event)
        elif event or (ended and (has_seal or HASH_KEY in line)):
            self.code = "bad_hash"
            self.message = "the hash is wrong: this line or the one before it was changed"
        elif ended and self.offset == 0 and not self.hashes:
            self.code = "malformed"
            self.message = "this is not a stream, or it was saved in another encoding or layout"

    def before(self, good_line: int) -> tuple[str, str]:
        """The code and the message, given that a good line follows."""
        return self.code or "malformed", self._full_message(good_line - 1)

    def at_end(self, last_line: int, size: int) -> tuple[str, str]:
        if self.code:
            return self.code, self._full_message(last_line)
        return "torn_tail", f"the last {size - self.offset:,} bytes are an unfinished write"

    def _full_message(self, last_line: int) -> str:
        more = f"; nothing verifies up to line {last_line}" if last_line > self.line else ""
        return self.message + more


def sealed_size(line: bytes, candidates: tuple[bytes, ...]) -> int:
    """How many of the line's bytes chain to one of these hashes: all, a first part, or none."""
    for previous in candidates:
        # A value inside an event may look like a seal. Hashing goes on from each to the next.
        digest, done = sha256(previous), 0
        for seal in _SEAL.finditer(line):
            digest.update(line[done : seal.start(1)])
            done = seal.start(1)
            if digest.hexdigest().encode() == seal[1]:
                return seal.end()
    return 0


def gap_message(seq: int, found: Event) -> str:
    return f"expected event {seq + 1} and found {found.seq}: a line was removed, added or moved"
