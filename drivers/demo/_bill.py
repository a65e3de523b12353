"""The simulated provider's bill: a line for each request, from its own record and not ours."""

from collections.abc import Sequence
from hashlib import sha256

import msgspec

from runtally.drivers.demo._provider import MODEL, RATE, ServedCall
from runtally.journal.events import BilledLine, Coverage, Statement
from runtally.projections.audit import Bill
from runtally.projections.costs import charges


def simulated_bill(served: Sequence[ServedCall]) -> Bill:
    lines = tuple(
        BilledLine(
            provider=RATE.provider,
            day=call.day,
            model=MODEL,
            request_id=f"msg_simulated_{number}",
            usd=sum(charges(call.usage, RATE.prices[0]).values()) or None,
            counts=(call.usage.input, call.usage.cache_read, call.usage.output),
        )
        for number, call in enumerate(served, 1)
    )
    cover = Coverage(
        provider=RATE.provider,
        first_day=served[0].day,
        last_day=served[-1].day,
        money=True,
        counted=("input", "cache_read", "output"),
        by_request=True,
    )
    statement = Statement(
        name="the provider's own bill",
        format="simulated",
        sha256=sha256(msgspec.json.encode(lines)).hexdigest(),
        covers=(cover,),
    )
    return Bill((statement,), lines)
