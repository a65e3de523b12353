"""What a host keeps of builds and quotes, when it starts and as time passes."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from fakes.hosts import pack
from runtally.drivers.host_server._build_store import BuildStore
from runtally.drivers.host_server._ledger_store import LedgerStore, fund, wallet
from runtally.drivers.host_server._quote_store import QuoteStore
from runtally.journal.events import BuildMoved, ChargeMade, HoldPlaced, Order, QuoteIssued
from runtally.projections.wallet import ArchiveLimits, Policy, listed_builds, price


def hold(name, game="g"):
    expires_at = datetime.now(UTC) + timedelta(days=7)
    file = {"name": "", "size_bytes": 1, "sha256": "0" * 64, "expires_at": expires_at}
    return HoldPlaced(game=game, key=name, build_id=name, cents=0, **file)


def quote(store, name, build="b"):
    order = Order(build_id=build, controllers=("explorer",), steps=1)
    named = {"quote_id": name, "host_id": store.read().host_id, "game": "g"}
    return price(Policy(), order, **named, now=datetime.now(UTC))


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
    for name in (".cut-short.partial", "hb_unknown.zip", "not-the-hosts.zip"):
        (journal.root / "builds" / name).touch()

    with LedgerStore(journal) as store:
        asyncio.run(BuildStore(store, ArchiveLimits()).advance())
        states = [build.state for build in store.read().builds.values()]
        listed = [
            [build.id for build in listed_builds(store.read(), "g", datetime.now(UTC) + later)]
            for later in (timedelta(), timedelta(days=1))
        ]
    assert listed == [["uploading", "awaiting_validation", "rejected"], ["awaiting_validation"]]
    assert states == ["rejected", "ready", "rejected", "deleted", "deleted"]
    kept = {file.stem for file in (journal.root / "builds").iterdir()}
    assert kept == {"awaiting_validation", "not-the-hosts"}
    assert (wallet(journal, "g").balance_cents, wallet(journal, "g").held_cents) == (245, 0)


def test_a_game_keeps_its_newest_builds_and_any_that_a_paid_run_needs(journal):
    with LedgerStore(journal) as store:
        builds = BuildStore(store, ArchiveLimits())
        for placed in (hold("theirs", "other"), *(hold(f"b{n}") for n in range(22))):
            store.append(placed)
            store.append(BuildMoved(build_id=placed.build_id, state="ready"))
            journal.store_file(builds.path(placed.build_id), [b""])
        store.append(QuoteIssued(quote=quote(store, "q", "b0")))
        store.append(ChargeMade(game="g", key="k", admission_id="ha_1", quote_id="q", cents=0))
        asyncio.run(builds.advance())
        assert store.read().builds.keys() - store.read().stored.keys() == {"b1"}
    assert {file.stem for file in (journal.root / "builds").iterdir()} == set(store.ledger.stored)


@pytest.mark.parametrize("step", [timedelta(hours=-1), timedelta(hours=1)])
def test_an_upload_is_awaited_for_a_minute_whatever_the_clock_does(journal, monkeypatch, step):
    class Stepped(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + step

    module = "runtally.drivers.host_server._build_store"
    monkeypatch.setattr(f"{module}.datetime", Stepped)
    with LedgerStore(journal) as store:
        builds = BuildStore(store, ArchiveLimits())
        build = store.append(hold("b")).builds["b"]  # Its time is an hour from the store's.
        states = []
        for seconds in (1000, 1059, 1060):
            monkeypatch.setattr(f"{module}.monotonic", lambda seconds=seconds: seconds)
            asyncio.run(builds.advance())
            states.append(build.state)
    assert states == ["uploading", "uploading", "rejected"]


def test_after_a_restart_an_unpaid_quote_can_be_paid_and_no_other(journal):
    with LedgerStore(journal) as store:
        before = QuoteStore(store)
        for name in ("hq_unpaid", "hq_paid", "hq_garbled"):
            before.keep(quote(store, name))
        before.keep(replace(quote(store, "hq_expired"), expires_at=datetime.now(UTC)))
        journal.store_file("quotes/hq_garbled.json", [b"{"])
        saved = journal.store_file("quotes/not-the-hosts.json", [b"{}"])
        file = (journal.root / "quotes/hq_paid.json").read_bytes()
        before.enter("g", "hq_paid")
        store.append(
            ChargeMade(game="g", key="k", admission_id="ha_1", quote_id="hq_paid", cents=0)
        )
        journal.store_file("quotes/hq_paid.json", [file])  # A power cut undid its removal.

        after = QuoteStore(store)
        asyncio.run(after.advance())
        for name in ("hq_unpaid", "hq_paid", "hq_garbled", "hq_expired"):
            after.enter("g", name)
        assert list(store.read().quotes) == ["hq_unpaid"]
    assert list((journal.root / "quotes").iterdir()) == [saved]
