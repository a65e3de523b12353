"""The charges that a usage object states."""

from decimal import Decimal

import pytest

from runtally.drivers.usage import stated_charges

UPSTREAM = {"cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("raw", "charges"),
    [
        (None, (None, None)),
        ({"cost": 0}, (0, None)),
        ({"cost": "free", "is_byok": True}, (None, None)),
        ({"cost": Decimal("0.1"), **UPSTREAM}, (Decimal("0.1"), None)),
        ({"cost": Decimal("0.1"), "is_byok": True, **UPSTREAM}, (Decimal("0.1"), 2)),
    ],
)
def test_an_upstream_charge_counts_only_with_the_callers_own_key(raw, charges):
    assert stated_charges(raw) == charges
