"""The host's ledger on disk. A change is appended only if no other process has appended first."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Self

from runtally.drivers.host_api import check_game
from runtally.journal import HOST, BadInput, Conflict, DamagedJournal, Head, Journal, scan_file
from runtally.journal.events import Event, StreamOpened, WalletFunded
from runtally.projections.fold import omission
from runtally.projections.wallet import Ledger, WalletStatement, statement

LEDGER = HOST.stream("ledger")


class LedgerStore:
    """`ledger` holds only what was read back from the file, so a restart finds the same."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.ledger = journal, Ledger()
        self._head = Head()
        self._fault: DamagedJournal | None = None

    def __enter__(self) -> Self:
        self._writer = self.journal.writer(LEDGER)
        try:
            self.change(lambda _: [])
        except BaseException:
            self._writer.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def change(self, decide: Callable[[Ledger], Sequence[Event]]) -> Ledger:
        """With nothing to append it still syncs, so no answer rests on a line that may be lost."""
        while True:
            try:
                self._writer.extend(decide(self.read()), expected_seq=self._head.seq)
            except Conflict:
                continue
            return self.read()

    def append(self, event: Event) -> Ledger:
        return self.change(lambda _: [event])

    def read(self) -> Ledger:
        head = self._head
        if not head.ends_line:
            self._writer.extend([])  # which waits for the line's end, or repairs it
            head.offset, head.ends_line = head.offset + 1, True
        if self._fault:
            raise self._fault
        for entry in scan_file(self.journal.path(LEDGER), LEDGER, head):
            if omitted := omission(entry):
                self._fault = DamagedJournal(
                    f"{LEDGER}.jsonl has {omitted[0]} lines, so no balance can be trusted and no "
                    "money moves. Run `runtally verify`, and restore it or upgrade runtally."
                )
                raise self._fault
            if isinstance(entry, StreamOpened):
                self.ledger.host_id = f"h_{head.hash[:24].decode()}"
            elif isinstance(entry, Event):
                self.ledger.step(entry)
        return self.ledger


def fund(journal: Journal, game: str, cents: int, note: str | None) -> WalletStatement:
    funded = WalletFunded(game=check_game(game), cents=cents, note=note)
    with LedgerStore(journal) as store:
        return statement(store.append(funded), game, datetime.now(UTC))


def funded_games(journal: Journal) -> list[str]:
    """As far as the ledger can be read."""
    entries = journal.scan(LEDGER) if journal.path(LEDGER).exists() else ()
    return sorted({entry.game for entry in entries if isinstance(entry, WalletFunded)})


def wallet(journal: Journal, game: str) -> WalletStatement:
    check_game(game)
    if not journal.path(LEDGER).exists():
        raise BadInput(
            f"There is no host's ledger in {journal.root}. Pass the host's --journal, or ask the "
            "host with `runtally hosted wallet`.",
            code="no_journal",
        )
    now = datetime.now(UTC)  # Before reading, so that it covers every charge up to then.
    return statement(LedgerStore(journal).read(), game, now)
