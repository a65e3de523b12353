"""A wallet's statement as its host gives it, and its reconciliation with a client's journal."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Literal

from msgspec import Struct

from runtally.journal.events import BuildState, Cents, Id, Instant, Word
from runtally.projections.admissions import Admission
from runtally.projections.wallet._ledger import Ledger

Verdict = Literal["agrees", "differs", "behind", "payment_unknown", "only_host", "only_journal"]


class StatedCharge(Struct, frozen=True):
    admission_id: Id
    key: Word
    at: Instant
    quoted_cents: Cents
    charged_cents: Cents
    refunded_cents: Cents
    settled: bool

    @property
    def amounts(self) -> "Amounts":
        return Amounts(self.charged_cents, self.refunded_cents)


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
        schema="runtally-wallet/v1",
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


class Amounts(Struct, frozen=True):
    charged_cents: int
    refunded_cents: int

    @property
    def net_cents(self) -> int:
        return self.charged_cents - self.refunded_cents


class WalletRow(Struct, frozen=True):
    """A side is None where it has no amounts. `behind`: only one side has seen the settlement."""

    key: str
    admission_id: str | None
    at: datetime
    quoted_cents: int | None
    journal: Amounts | None
    host: Amounts | None
    verdict: Verdict


class WalletReconciliation(Struct, frozen=True):
    """`gap_cents` is the host's net minus the journal's. `later` counts payments after `as_of`."""

    game: str
    host_id: str
    as_of: datetime
    agrees: bool
    statement_adds_up: bool
    complete: bool
    quoted_cents: int
    journal: Amounts
    host: Amounts
    gap_cents: int
    held_cents: int
    later: int
    admissions: list[WalletRow]


def reconcile_wallet(
    statement: WalletStatement,
    admissions: Iterable[Admission],
    first_day: date = date.min,
    last_day: date = date.max,
) -> WalletReconciliation:
    admissions = list(admissions)
    rows, later = _rows(statement, admissions)
    rows = [row for row in rows if first_day <= row.at.astimezone(UTC).date() <= last_day]
    ours, theirs = _sum(row.journal for row in rows), _sum(row.host for row in rows)
    complete = not any(+admission.omitted for admission in admissions)
    return WalletReconciliation(
        game=statement.game,
        host_id=statement.host_id,
        as_of=statement.as_of,
        agrees=complete and statement.adds_up and all(row.verdict == "agrees" for row in rows),
        statement_adds_up=statement.adds_up,
        complete=complete,
        quoted_cents=sum(row.quoted_cents or 0 for row in rows),
        journal=ours,
        host=theirs,
        gap_cents=theirs.net_cents - ours.net_cents,
        held_cents=statement.held_cents,
        later=later,
        admissions=sorted(rows, key=lambda row: (row.at, row.key)),
    )


def _rows(statement: WalletStatement, admissions: list[Admission]) -> tuple[list[WalletRow], int]:
    stated: dict[str, list[StatedCharge]] = {}
    for each in statement.charges:  # A second charge under one key must show as a row of its own.
        stated.setdefault(each.key, []).append(each)
    rows, later = [], 0
    for admission in admissions:
        request, at = admission.request, admission.requested_at
        if not (request and at and admission.is_run and request.game == statement.game):
            continue
        charge = stated[request.key].pop(0) if stated.get(request.key) else None
        if charge is None and (admission.took_nothing or request.host_id != statement.host_id):
            continue
        if charge is None and at > statement.as_of:
            later += 1
            continue
        charged, refunded = admission.charged_cents, admission.refunded_cents
        rows.append(
            WalletRow(
                key=request.key,
                admission_id=(charge or admission).admission_id,
                at=at,
                quoted_cents=request.cents,
                journal=None if charged is None else Amounts(charged, refunded or 0),
                host=charge.amounts if charge else None,
                verdict=_verdict(admission, request.cents, charge),
            )
        )
    rows += [_only_host(charge) for charges in stated.values() for charge in charges]
    return rows, later


def _verdict(admission: Admission, quoted: int | None, charge: StatedCharge | None) -> Verdict:
    if admission.charged_cents is None:
        return "payment_unknown"
    if charge is None:
        return "only_journal"
    as_quoted = quoted in (None, charge.charged_cents)
    if charge.charged_cents != admission.charged_cents or not as_quoted:
        return "differs"
    if charge.refunded_cents == admission.refunded_cents:
        return "agrees"
    return "differs" if charge.settled == admission.settled else "behind"


def _only_host(charge: StatedCharge) -> WalletRow:
    return WalletRow(
        key=charge.key,
        admission_id=charge.admission_id,
        at=charge.at,
        quoted_cents=charge.quoted_cents,
        journal=None,
        host=charge.amounts,
        verdict="only_host",
    )


def _sum(sides: Iterable[Amounts | None]) -> Amounts:
    known = [side for side in sides if side]
    return Amounts(sum(s.charged_cents for s in known), sum(s.refunded_cents for s in known))
