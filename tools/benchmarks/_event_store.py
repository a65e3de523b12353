"""The same events in `eventsourcing` on SQLite, used as its documentation shows."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event


class EventLog(Aggregate):
    def __init__(self) -> None:
        self.tokens: Counter[str] = Counter()

    @event("Recorded")
    def record(self, fields: dict[str, Any]) -> None:
        for usage in fields.get("usage", ()):
            self.tokens[usage["model"]] += usage["input"] + usage["output"]


def open_store(path: Path) -> Application[UUID]:
    return Application(
        env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)}
    )


def fill(path: Path, events: Iterable[dict[str, Any]]) -> UUID:
    store, ledger, rest = open_store(path), EventLog(), iter(events)
    while batch := list(islice(rest, 20_000)):
        for fields in batch:
            ledger.record(fields)
        store.save(ledger)
    store.close()
    return ledger.id


def replay(path: Path, ledgers: Iterable[UUID]) -> None:
    store = open_store(path)
    for ledger in ledgers:
        store.repository.get(ledger)
    store.close()
