"""Telling whether a file still begins with the bytes that were read from it before.

They are hashed whole each time, which costs little beside reading them as events. So no edit can
hide, whatever it does to the file's size and times. BLAKE3 is four times as fast as SHA-256.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3
from msgspec import Struct

from runtally.drivers.reading._workers import usable_cores

BLOCK_BYTES = 4 << 20  # Each has its own digest, so that threads can share one file.
_READ_BYTES = 256 << 10


class Seen(Struct, frozen=True, array_like=True):
    """A file's first `size` bytes. A copy of the file is another file."""

    inode: int
    size: int
    digests: tuple[bytes, ...]


class Look(NamedTuple):
    """A file to look at, up to `size` if that is given.

    Without `hash_all`, the blocks that were whole before are taken to be as they were.
    """

    path: Path
    before: Seen | None
    size: int | None = None
    hash_all: bool = True


def look_at(looks: Sequence[Look]) -> list[tuple[Seen | None, bool]]:
    """Each file as it is now, or None if it cannot be read; and whether it goes on from before."""
    plans = [_plan(look) for look in looks]
    blocks = [block for _, _, each in plans for block in each]
    to_hash = sum(block.end - block.start for block in blocks)
    if to_hash > max(BLOCK_BYTES, len(blocks) * _READ_BYTES):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(usable_cores()) as pool:
            hashed = iter(list(pool.map(_hashed, blocks)))
    else:  # For small files, threads would only queue for the interpreter.
        hashed = map(_hashed, blocks)
    found: list[tuple[Seen | None, bool]] = []
    for look, (inode, size, each) in zip(looks, plans, strict=True):
        before = look.before
        pairs = [(digest, digest) for digest in _trusted(look, inode, size)]
        pairs += [next(hashed) for _ in each]
        now = Seen(inode, size, tuple(whole for _, whole in pairs))
        was = tuple(old for old, _ in pairs[: len(before.digests)]) if before else ()
        goes_on = (
            before is not None and before.size <= size and Seen(inode, before.size, was) == before
        )
        found.append((now, goes_on) if inode and all(now.digests) else (None, False))
    return found


class _Block(NamedTuple):
    """`cut` is where the bytes that were seen before end."""

    path: Path
    start: int
    cut: int
    end: int


def _plan(look: Look) -> tuple[int, int, list[_Block]]:
    try:
        status = os.stat(look.path)
    except OSError:
        return 0, 0, []
    size = status.st_size if look.size is None else look.size
    cut = look.before.size if look.before else size
    start = len(_trusted(look, status.st_ino, size)) * BLOCK_BYTES
    return status.st_ino, size, _blocks(look.path, range(start, size, BLOCK_BYTES), cut, size)


def _trusted(look: Look, inode: int, size: int) -> tuple[bytes, ...]:
    before = look.before
    if look.hash_all or before is None or before.inode != inode or size < before.size:
        return ()
    return before.digests[: before.size // BLOCK_BYTES]


def _blocks(path: Path, starts: Iterable[int], cut: int, size: int) -> list[_Block]:
    ends = ((start, min(start + BLOCK_BYTES, size)) for start in starts)
    return [_Block(path, start, min(max(cut, start), end), end) for start, end in ends]


def _hashed(block: _Block) -> tuple[bytes, bytes]:
    """Its digests up to the cut and up to the end. They are empty if it cannot be read."""
    path, at, *stops = block
    digest, digests = blake3(), []
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(at)
            for stop in stops:
                while at < stop and (piece := file.read(min(stop - at, _READ_BYTES))):
                    digest.update(piece)
                    at += len(piece)
                digests.append(digest.digest())
    except OSError:
        return b"", b""
    return digests[0], digests[1]
