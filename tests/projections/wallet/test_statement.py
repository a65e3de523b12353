"""A wallet's statement beside the client's journal."""

import pytest

from fakes.admissions import ASKED, PAID, SETTLED, T0, VOID
from runtally.projections.admissions import admission
from runtally.projections.wallet import WalletStatement, reconcile_wallet
from runtally.projections.wallet._statement import StatedCharge


def wallet(*refunds, funded=1000):
    charges = [StatedCharge("ha_1", "k", T0, 112, 112, cents, True) for cents in refunds]
    charged, refunded = 112 * len(refunds), sum(refunds)
    totals = (funded, 1000 - charged + refunded, 0, charged, refunded)
    return WalletStatement("runtally-wallet/v1", "h", "g", T0, *totals, charges, [])


@pytest.mark.parametrize(
    ("stated", "events", "verdicts", "gap"),
    [
        (wallet(10), [PAID, SETTLED], ["agrees"], 0),
        (wallet(9), [PAID, SETTLED], ["differs"], 1),
        (wallet(10), [PAID], ["behind"], -10),
        (wallet(10), [], ["payment_unknown"], 102),
        (wallet(), [], ["payment_unknown"], 0),
        (wallet(10), [VOID], ["differs"], 102),
        (wallet(), [VOID], [], 0),
        (wallet(), [PAID], ["only_journal"], -112),
        (wallet(10, 10), [PAID, SETTLED], ["agrees", "only_host"], 102),
    ],
)
def test_a_statement_beside_the_journal(stated, events, verdicts, gap):
    view = reconcile_wallet(stated, [admission("admissions/k", [ASKED, *events])])
    assert ([row.verdict for row in view.admissions], view.gap_cents) == (verdicts, gap)
    assert view.agrees == (set(verdicts) <= {"agrees"})


def test_a_statement_that_does_not_add_up_never_agrees():
    assert not reconcile_wallet(wallet(funded=999), []).agrees
