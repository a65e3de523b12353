"""Answers kept for streams that have not changed. Deleting the cache changes no answer.

An answer is used only for the same bytes, in the same file, folded by the same code at the same
rates. So no edit can hide, and a cache that came with a copied journal is never believed.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

import msgspec

from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._workers import usable_cores
from runtally.drivers.system import saved_prices
from runtally.journal import Journal, WriteFailed

_READ_BYTES = 256 << 10
_THREADS_ABOVE_BYTES = 1 << 20  # For small files, threads would only queue for the interpreter.
_CODE = (
    "runtally.journal",
    "runtally.projections",
    "runtally.drivers.prices",
    "runtally.drivers.reading",
    "genai_prices",
)

Kept = dict[str, tuple[bytes, bytes]]  # for each stream, its fingerprint and its answer


def through_cache(
    journal: Journal,
    streams: Sequence[Source],
    settings: bytes,
    work: Callable[[Sequence[Source]], list[bytes]],
) -> list[bytes]:
    """`work`'s answer for each stream. `settings` is all else that the answers depend on."""
    path = journal.root / "cache" / "surveys"
    version = sha256(_code_version() + settings).digest()
    kept = _load(path, version)
    before = dict(zip(streams, _fingerprints(streams), strict=True))
    answers = {s: kept[s.stream][1] for s in streams if kept.get(s.stream, (None,))[0] == before[s]}
    if missing := [source for source in streams if source not in answers]:
        answers.update(zip(missing, work(missing), strict=True))
        for source, after in zip(missing, _fingerprints(missing), strict=True):
            if after == before[source]:  # Otherwise it changed while it was being read.
                kept[source.stream] = (after, answers[source])
        _save(journal, path, version, kept)
    return [answers[source] for source in streams]


def _load(path: Path, version: bytes) -> Kept:
    with suppress(OSError, msgspec.DecodeError):
        data = path.read_bytes()
        if data[:32] == sha256(version + data[32:]).digest():
            return msgspec.msgpack.decode(data[32:], type=Kept)
    return {}


def _save(journal: Journal, path: Path, version: bytes, kept: Kept) -> None:
    body = msgspec.msgpack.encode(kept)
    with suppress(WriteFailed):  # A journal may be read-only, and reading it must still work.
        journal.store_file(path, [sha256(version + body).digest(), body])


def _fingerprints(streams: Sequence[Source]) -> list[bytes]:
    found = {source: _fingerprint(source, _THREADS_ABOVE_BYTES) for source in streams}
    if large := [source for source, fingerprint in found.items() if not fingerprint]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(usable_cores()) as pool:
            found |= zip(large, pool.map(_fingerprint, large), strict=True)
    return [found[source] for source in streams]


def _fingerprint(source: Source, most_bytes: float = float("inf")) -> bytes:
    """Empty for a file that is larger than `most_bytes`."""
    try:
        with open(source.path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if status.st_size > most_bytes:
                return b""
            digest = sha256(repr((source, status.st_ino, status.st_ctime_ns)).encode())
            while piece := file.read(min(status.st_size + 1, _READ_BYTES)):
                digest.update(piece)
    except OSError:
        return os.urandom(32)  # It matches nothing, and the fold will say what is wrong.
    return digest.digest()


@cache
def _code_version() -> bytes:
    """The files of the folds and of the price catalogue, without importing the catalogue."""
    specs = filter(None, map(find_spec, _CODE))
    tops = (top for spec in specs for top in spec.submodule_search_locations or ())
    found = (f"{at}/{name}" for top in tops for at, _, names in os.walk(top) for name in names)
    files = sorted(file for file in found if file.endswith(".py"))
    files += filter(os.path.exists, [str(saved_prices())])
    return repr([(f, (s := os.stat(f)).st_size, s.st_mtime_ns) for f in files]).encode()
