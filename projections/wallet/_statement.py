"""A wallet's statement, as its host gives it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from runtally.journal.events import BuildState, Cents, Id, Instant, Word
from runtally.projections.wallet._ledger import Ledger

WALLET_SCHEMA: Literal["runtally-wallet/v1"] = "runtally-wallet/v1"


class StatedCharge(Struct, frozen=True):
    admission_id: Id
    key: Word
    at: Instant
    quoted_cents: Cents
    charged_cents: Cents
    refunded_cents: Cents
    settled: bool


class WalletStatement(Struct, frozen=True):
    """funded = balance + held + charged - refunded. `holds` are those not yet returned."""

    schema: Literal["runtally-wallet/v1"]
    host_id: Id
    game: Id
    as_of: Instant
    funded_cents: int
    balance_cents: int
    held_cents: int
    charged_cents: int
    refunded_cents: int
    charges: list[StatedCharge]
    holds: list[BuildState]

    @property
    def adds_up(self) -> bool:
        sums = (
            sum(charge.charged_cents for charge in self.charges),
            sum(charge.refunded_cents for charge in self.charges),
            sum(build.hold_cents for build in self.holds),
        )
        placed = self.balance_cents + self.held_cents + self.charged_cents - self.refunded_cents
        stated = (self.charged_cents, self.refunded_cents, self.held_cents)
        return sums == stated and placed == self.funded_cents


def statement(ledger: Ledger, game: str, now: datetime) -> WalletStatement:
    charges = [
        StatedCharge(
            admission_id=charge.id,
            key=charge.made.key,
            at=charge.made.at,
            quoted_cents=charge.quote.due_cents,
            charged_cents=charge.made.cents,
            refunded_cents=charge.refunded_cents,
            settled=charge.settlement is not None,
        )
        for charge in ledger.charges.values()
        if charge.made.game == game
    ]
    builds = ledger.builds.values()
    holds = [b.view() for b in builds if b.hold.game == game and not b.hold_returned]
    return WalletStatement(
        schema=WALLET_SCHEMA,
        host_id=ledger.host_id,
        game=game,
        as_of=now,
        funded_cents=ledger.funded[game],
        balance_cents=ledger.balances[game],
        held_cents=sum(build.hold_cents for build in holds),
        charged_cents=sum(charge.charged_cents for charge in charges),
        refunded_cents=sum(charge.refunded_cents for charge in charges),
        charges=charges,
        holds=holds,
    )
