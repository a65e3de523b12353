"""A wallet's statement beside the client's journal: quoted, charged and refunded, to the cent."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Literal

from msgspec import Struct

from runtally.projections.admissions import Admission
from runtally.projections.wallet._statement import StatedCharge, WalletStatement

Verdict = Literal["agrees", "differs", "behind", "payment_unknown", "only_host", "only_journal"]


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
    """`gap_cents` is the host's net less the journal's. `later` payments postdate the statement."""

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
        ours = None if charged is None else Amounts(charged, refunded or 0)
        name = charge.admission_id if charge else admission.admission_id
        verdict = _verdict(admission, request.cents, charge)
        rows.append(WalletRow(request.key, name, at, request.cents, ours, _side(charge), verdict))
    rows += [
        WalletRow(c.key, c.admission_id, c.at, c.quoted_cents, None, _side(c), "only_host")
        for charges in stated.values()
        for c in charges
    ]
    return rows, later


def _verdict(admission: Admission, quoted: int | None, charge: StatedCharge | None) -> Verdict:
    if admission.charged_cents is None:
        return "payment_unknown"
    if charge is None:
        return "only_journal"
    if charge.charged_cents != admission.charged_cents or quoted not in (
        None,
        charge.charged_cents,
    ):
        return "differs"
    if charge.refunded_cents == admission.refunded_cents:
        return "agrees"
    return "differs" if charge.settled == admission.settled else "behind"


def _side(charge: StatedCharge | None) -> Amounts | None:
    return Amounts(charge.charged_cents, charge.refunded_cents) if charge else None


def _sum(sides: Iterable[Amounts | None]) -> Amounts:
    known = [side for side in sides if side]
    return Amounts(sum(s.charged_cents for s in known), sum(s.refunded_cents for s in known))
