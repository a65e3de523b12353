"""A host's prices and limits, and the quote that they give for an order."""

from datetime import datetime, timedelta
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal.events import HostQuote, Order, QuoteLine
from runtally.projections.admissions import plan_hash

EXPLORER = "explorer"
QUOTE_LIFE = timedelta(minutes=15)
BUILD_LIFE = timedelta(days=7)
POLICY_VERSION = "1"
REFUND_TERMS = (
    "A play that never starts, or that the host fails, is refunded in full. Any other play, also "
    "one that is canceled or that its build breaks, pays its run fee and the machine seconds and "
    "model cost that it used; the rest is refunded."
)
_EXPLORER_STEP_S, _MODEL_STEP_S = 5, 30


class ArchiveLimits(Struct, frozen=True):
    archive_bytes: int = 300 << 20
    unpacked_bytes: int = 300 << 20
    entries: int = 20_000
    depth: int = 32
    ratio: int = 200


class Policy(Struct, frozen=True, kw_only=True):
    """`unready` says, for a controller that cannot play here, what is missing."""

    run_cents: int = 100
    minute_cents: int = 2
    hold_cents: int = 49
    model: str | None = None
    model_cents: int = 0
    max_steps: int = 500
    max_active: int = 100
    max_active_per_game: int = 20
    max_daily: int = 500
    archive: ArchiveLimits = ArchiveLimits()
    unready: dict[str, str] = {}

    @property
    def controllers(self) -> tuple[str, ...]:
        return (EXPLORER, self.model) if self.model else (EXPLORER,)


def price(
    policy: Policy, order: Order, *, quote_id: str, host_id: str, game: str, now: datetime
) -> HostQuote:
    lines = tuple(line for name in order.controllers for line in _lines(policy, name, order.steps))
    total = sum(line.cents for line in lines)
    quote = HostQuote(
        quote_id=quote_id,
        host_id=host_id,
        game=game,
        order=order,
        lines=lines,
        total_cents=total,
        reserved_cents=0,
        due_cents=total,
        minimum_balance_cents=total,
        price_version=f"run{policy.run_cents}-minute{policy.minute_cents}",
        policy_version=POLICY_VERSION,
        refund_terms=REFUND_TERMS,
        expires_at=now + QUOTE_LIFE,
        plan_hash="",
    )
    return replace(quote, plan_hash=plan_hash(quote))


def _lines(policy: Policy, controller: str, steps: int) -> list[QuoteLine]:
    step_s = _EXPLORER_STEP_S if controller == EXPLORER else _MODEL_STEP_S
    minutes = 1 + ceil(steps * step_s / 60)
    machine_cents = minutes * policy.minute_cents
    lines = [
        QuoteLine(kind="run", controller=controller, cents=policy.run_cents),
        QuoteLine(kind="machine", controller=controller, cents=machine_cents, seconds=minutes * 60),
    ]
    if controller != EXPLORER:
        lines.append(QuoteLine(kind="model", controller=controller, cents=policy.model_cents))
    return lines
