"""A host's prices and limits, and what it does about a request under them.

A ledger goes in, and the events to append come out. A key is decided once. A refusal closes it too,
since a copy of the request may still be on its way.
"""

from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from math import ceil
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from runtally.journal import events
from runtally.journal.events import HostQuote, Order, QuoteLine
from runtally.projections.admissions import plan_hash
from runtally.projections.money import cents_text
from runtally.projections.wallet._ledger import Charge, Ledger, UploadedBuild

EXPLORER = "explorer"
QUOTE_LIFE = timedelta(minutes=15)
BUILD_LIFE = timedelta(days=7)
BUILDS_PER_GAME = 20
POLICY_VERSION = "1"
REFUND_TERMS = (
    "A play that never starts, or that the host fails, is refunded in full. Any other play, also "
    "one that is canceled or that its build breaks, pays its run fee and the machine seconds and "
    "model cost that it used; the rest is refunded."
)
_EXPLORER_STEP_S, _MODEL_STEP_S = 5, 30
Objection = tuple[str, str]  # an error code and its message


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
    max_memory_mib: int = 2048
    max_disk_mib: int = 2048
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


class PaymentRequest(Struct, frozen=True):
    key: events.Word
    quote_id: events.Id
    plan_hash: events.Digest
    due_cents: events.Cents


class HoldRequest(Struct, frozen=True):
    key: events.Word
    profile: events.Word
    name: Annotated[str, Meta(max_length=200)]
    size_bytes: Annotated[int, Meta(ge=1)]
    sha256: events.Digest
    hold_cents: events.Cents


def admit(
    ledger: Ledger, policy: Policy, game: str, request: PaymentRequest, new_id: str, now: datetime
) -> list[events.Event]:
    if (game, request.key) in ledger.keys:
        return []
    close = partial(_closed, game, request.key)
    quote = ledger.quotes.get(request.quote_id)
    if quote is None or quote.game != game:
        return close("quote_not_accepted", "The quote is old, paid, or not this host's.")
    if (request.plan_hash, request.due_cents) != (quote.plan_hash, quote.due_cents):
        return close("quote_not_accepted", "The quote differs from the one that this host gave.")
    if quote.expires_at <= now:
        return close("quote_not_accepted", "The quote has expired.")
    objection = order_objection(ledger, policy, game, quote.order, now)
    if objection := objection or _capacity_objection(ledger, policy, game, now):
        return close(*objection)
    cents = quote.due_cents
    charge = events.ChargeMade(
        game=game, key=request.key, admission_id=new_id, quote_id=quote.quote_id, cents=cents
    )
    return _unfunded(ledger, game, request.key, cents) or [charge]


def hold(
    ledger: Ledger, policy: Policy, game: str, request: HoldRequest, new_id: str, now: datetime
) -> list[events.Event]:
    if (game, request.key) in ledger.keys:
        return []
    close = partial(_closed, game, request.key)
    if request.size_bytes > (limit := policy.archive.archive_bytes):
        return close("hosted_build_too_large", f"An archive may be {limit:,} bytes at most.")
    if request.hold_cents != policy.hold_cents:
        return close("quote_not_accepted", f"The hold is {cents_text(policy.hold_cents)} now.")
    return _unfunded(ledger, game, request.key, policy.hold_cents) or [
        events.HoldPlaced(
            game=game,
            key=request.key,
            build_id=new_id,
            cents=policy.hold_cents,
            name=request.name,
            size_bytes=request.size_bytes,
            sha256=request.sha256,
            expires_at=now + BUILD_LIFE,
        )
    ]


def void(ledger: Ledger, game: str, key: str) -> list[events.Event]:
    """Nothing for a key that is decided. Any other is closed, so that it can never be charged."""
    if (game, key) in ledger.keys:
        return []
    return _closed(game, key, "quote_not_accepted", "This payment was voided before it arrived.")


def cancel(charge: Charge) -> list[events.Event]:
    """Work that has started is settled when it has stopped."""
    if charge.settlement:
        return []
    asked = [] if charge.cancel_requested else [events.CancelReceived(admission_id=charge.id)]
    refund = events.ChargeSettled(
        admission_id=charge.id, outcome="canceled", refunded_cents=charge.made.cents, metered_s=0
    )
    return [*asked] if charge.started_at else [*asked, refund]


def move(
    build: UploadedBuild, before: str, to: str, reason: str | None = None
) -> list[events.Event]:
    moved = events.BuildMoved(build_id=build.id, state=to, reason=reason)
    return [moved] if build.state == before else []


def return_hold(build: UploadedBuild) -> list[events.Event]:
    validating = build.state in ("uploading", "awaiting_validation")
    return [] if validating or build.hold_returned else [events.HoldReturned(build_id=build.id)]


def due_for_removal(ledger: Ledger, now: datetime) -> list[UploadedBuild]:
    """Ready builds that have expired or have too many newer ones, unless a paid run needs them."""
    needed = {charge.quote.order.build_id for charge in ledger.active.values()}
    due, newer = [], Counter[str]()
    for build in reversed(ledger.stored.values()):
        if build.state == "ready":
            is_old = build.hold.expires_at <= now or newer[build.hold.game] >= BUILDS_PER_GAME
            newer[build.hold.game] += 1
            if is_old and build.id not in needed:
                due.append(build)
    return due


def listed_builds(ledger: Ledger, game: str, now: datetime) -> list[UploadedBuild]:
    """Those that are stored, and those that were rejected, until they would have expired."""
    return [
        build
        for build in ledger.builds.values()
        if build.hold.game == game
        if build.id in ledger.stored or (build.state == "rejected" and build.hold.expires_at > now)
    ]


def order_objection(
    ledger: Ledger, policy: Policy, game: str, order: events.Order, now: datetime
) -> Objection | None:
    build = ledger.builds.get(order.build_id)
    if build is None or build.hold.game != game or build.hold.expires_at <= now:
        return "not_found", f"{game} has no build {order.build_id}, or it has expired."
    if build.state != "ready":
        return "hosted_build_safety_hold", f"The build is {build.state.replace('_', ' ')}."
    for controller in order.controllers:
        if controller not in policy.controllers:
            return "recorded_unavailable", f"This host plays with {', '.join(policy.controllers)}."
        if controller in policy.unready:
            return "recorded_setup_required", policy.unready[controller]
    if not order.controllers or len(set(order.controllers)) < len(order.controllers):
        return "recorded_unavailable", "Name at least one controller, and each only once."
    if not 1 <= order.steps <= policy.max_steps:
        return "recorded_unavailable", f"This host plays from 1 to {policy.max_steps} steps."
    return None


def _capacity_objection(
    ledger: Ledger, policy: Policy, game: str, now: datetime
) -> Objection | None:
    if len(ledger.active) >= policy.max_active:
        return "hosted_global_capacity", f"The host allows {policy.max_active} active runs."
    ours = sum(charge.made.game == game for charge in ledger.active.values())
    if ours >= policy.max_active_per_game:
        return "too_many_active_hosted_runs", f"{game} already has {ours} active runs."
    if ledger.daily[game, now.date()] >= policy.max_daily:
        return "hosted_daily_capacity", f"{game} may start {policy.max_daily} runs in a UTC day."
    return None


def _unfunded(ledger: Ledger, game: str, key: str, cents: int) -> list[events.Event]:
    balance = ledger.balances[game]
    if balance >= cents:
        return []
    message = f"The wallet of {game} holds {cents_text(balance)}, and {cents_text(cents)} is due."
    return _closed(game, key, "hosted_funding_required", message, cents - balance)


def _closed(
    game: str, key: str, code: str, message: str, top_up: int | None = None
) -> list[events.Event]:
    return [events.KeyClosed(game=game, key=key, code=code, message=message, top_up_cents=top_up)]
