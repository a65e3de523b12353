"""What a host finds in its store of builds when it starts, and what it does about each build."""

import asyncio
from datetime import UTC, datetime, timedelta

from fakes.hosts import pack
from runtally.drivers.host_server._build_store import BuildStore
from runtally.drivers.host_server._ledger_store import LedgerStore, fund, wallet
from runtally.journal.events import BuildMoved, HoldPlaced
from runtally.projections.wallet import ArchiveLimits


def test_every_hold_comes_back_and_only_a_live_build_keeps_its_file(journal):
    left = {"uploading": 1, "awaiting_validation": 1, "rejected": 1, "ready": -1, "deleting": -1}
    fund(journal, "g", 245, None)
    (journal.root / "builds").mkdir()
    with LedgerStore(journal) as store:
        for state, days in left.items():
            expires_at = datetime.now(UTC) + timedelta(days=days)
            file = {"name": "", "size_bytes": 1, "sha256": "0" * 64, "expires_at": expires_at}
            store.append(HoldPlaced(game="g", key=state, build_id=state, cents=49, **file))
            store.append(BuildMoved(build_id=state, state=state))
            pack(journal.root / f"builds/{state}.zip")
    assert (wallet(journal, "g").balance_cents, wallet(journal, "g").held_cents) == (0, 245)

    with LedgerStore(journal) as store:
        asyncio.run(BuildStore(store, ArchiveLimits()).advance())
        states = [build.state for build in store.read().builds.values()]
    assert states == ["rejected", "ready", "rejected", "deleted", "deleted"]
    assert [file.stem for file in (journal.root / "builds").iterdir()] == ["awaiting_validation"]
    assert (wallet(journal, "g").balance_cents, wallet(journal, "g").held_cents) == (245, 0)
