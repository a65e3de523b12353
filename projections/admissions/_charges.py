"""What hosted runs cost, kept apart from model cost. A build's hold is not a charge."""

from collections.abc import Iterable
from datetime import date

from msgspec import Struct

from runtally.projections.admissions._admission import Admission


class HostedCharge(Struct, frozen=True):
    """One admission's part in a tally."""

    day: date
    charged_cents: int | None
    refunded_cents: int
    settled: bool


class HostedCharges(Struct, frozen=True):
    """The amounts leave out `unknown` payments. `net_cents` is None if they are all there is."""

    admissions: int
    unknown: int
    unsettled: int
    charged_cents: int
    refunded_cents: int
    net_cents: int | None
    complete: bool


def hosted_charge(admission: Admission) -> HostedCharge | None:
    if not (admission.is_run and admission.requested_at) or admission.took_nothing:
        return None
    return HostedCharge(
        day=admission.requested_at.date(),
        charged_cents=admission.charged_cents,
        refunded_cents=admission.refunded_cents or 0,
        settled=admission.settled,
    )


def hosted_charges(charges: Iterable[HostedCharge], *, whole: bool) -> HostedCharges | None:
    if not (charges := list(charges)):
        return None
    known = [charge for charge in charges if charge.charged_cents is not None]
    charged = sum(charge.charged_cents or 0 for charge in known)
    refunded = sum(charge.refunded_cents for charge in known)
    return HostedCharges(
        admissions=len(known),
        unknown=len(charges) - len(known),
        unsettled=sum(not charge.settled for charge in known),
        charged_cents=charged,
        refunded_cents=refunded,
        net_cents=charged - refunded if known else None,
        complete=whole and all(charge.settled for charge in charges),
    )
