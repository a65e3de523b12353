"""Quotes that nobody has tried to pay. They are free, so they stay out of the ledger until then.

Each is a small file, so that it can still be paid after a restart.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._strays import remove_strays
from runtally.journal.events import HostQuote, QuoteIssued

KEPT_PER_GAME = 100
_FILES = "hq_*.json"


class QuoteStore:
    def __init__(self, store: LedgerStore) -> None:
        self._store, self._folder = store, store.journal.root / "quotes"
        self._quotes: dict[str, HostQuote] = {}  # oldest first
        ledger = store.read()
        # A crash can leave the file of a quote that was paid, and a quote is paid once.
        entered = {*ledger.quotes, *(charge.quote.quote_id for charge in ledger.charges.values())}
        found = filter(None, map(_read, self._folder.glob(_FILES)))
        for quote in sorted(found, key=lambda quote: quote.expires_at):
            if quote.host_id == ledger.host_id and quote.quote_id not in entered:
                self._quotes[quote.quote_id] = quote
        remove_strays(self._folder, _FILES, map(self._path, self._quotes))

    def keep(self, quote: HostQuote) -> None:
        self._store.journal.store_file(self._path(quote.quote_id), [msgspec.json.encode(quote)])
        self._quotes[quote.quote_id] = quote
        same_game = [each for each in self._quotes.values() if each.game == quote.game]
        for old in same_game[:-KEPT_PER_GAME]:
            self._drop(old)

    def enter(self, game: str, quote_id: str) -> None:
        """Move a quote to the ledger, where a payment for it is decided."""
        if (quote := self._quotes.get(quote_id)) and quote.game == game:
            self._store.append(QuoteIssued(quote=quote))
            self._drop(quote)

    async def advance(self) -> None:
        now = datetime.now(UTC)
        for quote in [each for each in self._quotes.values() if each.expires_at <= now]:
            self._drop(quote)

    def _drop(self, quote: HostQuote) -> None:
        del self._quotes[quote.quote_id]
        with suppress(OSError):  # The next start tries again.
            self._path(quote.quote_id).unlink()

    def _path(self, quote_id: str) -> Path:
        return self._folder / f"{quote_id}.json"


def _read(path: Path) -> HostQuote | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=HostQuote)
    return None
