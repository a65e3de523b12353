"""A database in `cache/` that mirrors streams, and reads only what each has gained since."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct, field

from runtally.drivers.reading._cache import discard_cache, is_corruption
from runtally.drivers.reading._seen import Look, Seen, look_at
from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._spans import END, Until
from runtally.journal import Head, Journal, WriteFailed

OPEN_S = 10  # Another process may be closing it.
SLOW_BYTES = 8 << 20  # Reading more than this takes long enough to be worth a word.


class Position(Struct, kw_only=True):
    """How far a stream has been read, and the file's bytes as they were then."""

    head: Head = field(default_factory=Head)
    seen: Seen | None = None


P = TypeVar("P", bound=Position)


class Mirror(ABC, Generic[P]):
    """`on_slow` is told how many bytes are about to be read, when that will take a while."""

    _db: sqlite3.Connection

    def __init__(self, journal: Journal, on_slow: Callable[[int], object] | None) -> None:
        self._journal, self._on_slow = journal, on_slow

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._db.close()
        if is_corruption(error):
            discard_cache(self._journal)
            raise WriteFailed(
                f"The journal's index was corrupt ({error}), and has been discarded. "
                "The journal holds what was done. Run the command again."
            ) from error
        if isinstance(error, sqlite3.Error):
            raise WriteFailed(
                f"The journal's index failed ({error}). Check the free space, or delete the "
                "journal's cache folder, and try again."
            ) from error

    def _catch_up(
        self, streams: Sequence[Source], stored: Mapping[str, P], *, hash_all: bool = True
    ) -> dict[str, P]:
        """Those of `stored` that are not among the streams are forgotten."""
        positions = {s.stream: stored.get(s.stream) or self._start(s.stream) for s in streams}
        for name in stored.keys() - positions.keys():
            self._forget(name)
        looks = [self._look(source, positions[source.stream], hash_all) for source in streams]
        behind = []
        for source, (seen, goes_on) in zip(streams, look_at(looks), strict=True):
            name = source.stream
            if goes_on and seen == positions[name].seen:
                continue
            # What was damage at the end may be something else once more follows it.
            if name in stored and (not goes_on or self._is_damaged(positions[name])):
                self._forget(name)
                positions[name] = self._start(name)
            behind.append((source, positions[name], seen))
        unread = sum(seen.size - position.head.offset for _, position, seen in behind if seen)
        if self._on_slow and unread > SLOW_BYTES:
            self._on_slow(unread)
        for source, position, seen in behind:
            self._read(source, position, Until(offset=seen.size) if seen else END)
            position.seen = seen if seen and position.head.offset <= seen.size else None
            self._save(position)
        return positions

    def _look(self, source: Source, position: P, hash_all: bool) -> Look:
        return Look(source.path, position.seen, hash_all=hash_all)

    @abstractmethod
    def _start(self, stream: str) -> P: ...

    @abstractmethod
    def _is_damaged(self, position: P) -> bool: ...

    @abstractmethod
    def _read(self, source: Source, position: P, until: Until) -> None: ...

    @abstractmethod
    def _save(self, position: P) -> None: ...

    @abstractmethod
    def _forget(self, stream: str) -> None: ...
