"""What makes a quote sound, and the key that pays for it. Client and host share these rules."""

from hashlib import sha256

import msgspec

from runtally.journal.events import HostQuote


def plan_hash(quote: HostQuote) -> str:
    """Over a fixed list of values, so that a field added later does not change it."""
    order = quote.order
    values = (
        (quote.quote_id, quote.host_id, quote.game),
        (order.build_id, order.controllers, order.steps, order.record_video),
        [(line.kind, line.controller, line.cents, line.seconds) for line in quote.lines],
        (quote.total_cents, quote.reserved_cents, quote.due_cents, quote.minimum_balance_cents),
        (quote.price_version, quote.policy_version, quote.refund_terms, quote.expires_at),
    )
    return sha256(msgspec.json.encode(values)).hexdigest()


def payment_key(quote: HostQuote) -> str:
    return f"run-{quote.plan_hash[:24]}"


def flaw(quote: HostQuote) -> str | None:
    """What is wrong with the quote taken by itself."""
    if sum(line.cents for line in quote.lines) != quote.total_cents:
        return "its lines do not add up to its total"
    if quote.due_cents != quote.total_cents - quote.reserved_cents:
        return "what is due is not its total less what is reserved"
    if {line.controller for line in quote.lines} != set(quote.order.controllers):
        return "its lines are not for its controllers"
    if quote.plan_hash != plan_hash(quote):
        return "its plan hash does not match its contents"
    return None
