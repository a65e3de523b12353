"""Naming a log's rows by their content. Journals hold these names, so they must never change."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from runtally.drivers.imports._rows import LogRow, digest
from runtally.projections.costs import ROW_PREFIX

_HELD_CHAINS = 100_000


def named_rows(
    rows: Iterable[LogRow], stage: str | None, counted: Callable[[str], bool]
) -> Iterator[tuple[str, LogRow]]:
    """Each row with its id, which covers the earlier rows with the same content or response id.

    So equal rows in one file each count, and a file that is read again gives the same ids.
    """
    with closing(_Chains(stage)) as chains:
        for row in rows:
            if row.repeat:
                yield "", row
                continue
            chain, link = chains.next_in(
                row.digest, row.call.ended.response_id if row.call else None
            )
            if row.aliases and not counted(ROW_PREFIX + link.hex()):
                aliases = (chains.next_in(*alias) for alias in row.aliases)
                known = (alias for alias in aliases if counted(ROW_PREFIX + alias[1].hex()))
                chain, link = next(known, (chain, link))
            chains.extend(chain, link)
            yield ROW_PREFIX + link.hex(), row


class _Chains:
    """The last link of each chain. Most go to a temporary file, so that memory stays flat."""

    def __init__(self, stage: str | None) -> None:
        self._stage, self._held = stage, dict[bytes, bytes]()
        self._db: sqlite3.Connection | None = None

    def next_in(self, content: bytes, response_id: str | None) -> tuple[bytes, bytes]:
        chain = f"{self._stage} {response_id or content.hex()}".encode(errors="replace")
        last = self._held.get(chain)
        if last is None and self._db:
            found = self._db.execute("SELECT link FROM chains WHERE key = ?", (chain,)).fetchone()
            last = found and found[0]
        return chain, digest((last or chain) + content)

    def extend(self, chain: bytes, link: bytes) -> None:
        self._held[chain] = link
        if len(self._held) >= _HELD_CHAINS:
            self._db = self._db or sqlite3.connect("")
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS chains (key PRIMARY KEY, link) WITHOUT ROWID"
            )
            self._db.executemany("REPLACE INTO chains VALUES (?, ?)", sorted(self._held.items()))
            self._held.clear()

    def close(self) -> None:
        if self._db:
            self._db.close()
