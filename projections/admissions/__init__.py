"""A client's payments to a host: whether one may be made, and how each stands."""

from runtally.projections.admissions._admission import (
    Admission,
    HostedCharge,
    HostedCharges,
    admission,
    hosted_charge,
    hosted_charges,
)
from runtally.projections.admissions._permission import (
    Account,
    flaw,
    objection,
    payment_key,
    plan_hash,
    unreadable,
)
from runtally.projections.admissions._status import ControllerRow, HostedStatus, phase_of, status
