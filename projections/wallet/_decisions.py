"""What a host does about a request: a ledger goes in, and the events to append come out.

A key is decided once. A refusal closes it too, since a copy of the request may still be on its way.
"""

from datetime import datetime
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from runtally.journal import events
from runtally.projections.money import cents_text
from runtally.projections.wallet._ledger import Charge, Ledger, UploadedBuild
from runtally.projections.wallet._policy import BUILD_LIFE, Policy

Objection = tuple[str, str]  # an error code and its message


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
        return close("quote_not_accepted", "The quote is already paid, or not this host's.")
    if objection := (
        _quote_objection(quote, request, now)
        or order_objection(ledger, policy, game, quote.order, now)
        or _capacity_objection(ledger, policy, game, now)
    ):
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
    asked: list[events.Event] = (
        [] if charge.cancel_requested else [events.CancelReceived(admission_id=charge.id)]
    )
    refund = events.ChargeSettled(
        admission_id=charge.id, outcome="canceled", refunded_cents=charge.made.cents, metered_s=0
    )
    return asked if charge.started_at else [*asked, refund]


def move(
    build: UploadedBuild, before: str, to: str, reason: str | None = None
) -> list[events.Event]:
    moved = events.BuildMoved(build_id=build.id, state=to, reason=reason)
    return [moved] if build.state == before else []


def return_hold(build: UploadedBuild) -> list[events.Event]:
    validating = build.state in ("uploading", "awaiting_validation")
    return [] if validating or build.hold_returned else [events.HoldReturned(build_id=build.id)]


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


def _quote_objection(
    quote: events.HostQuote, request: PaymentRequest, now: datetime
) -> Objection | None:
    if (request.plan_hash, request.due_cents) != (quote.plan_hash, quote.due_cents):
        return "quote_not_accepted", "The quote differs from the one that this host gave."
    if quote.expires_at <= now:
        return "quote_not_accepted", "The quote has expired."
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
