"""Whether we may pay: the checks on a quote, which a host shares, and on earlier payments."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import msgspec

from runtally.journal import DamagedJournal, Refused, RuntallyError
from runtally.journal.events import HostQuote
from runtally.projections.admissions._admission import Admission

_LOOPBACK_NAMES = ("://localhost", "://[::1]")


class Account(NamedTuple):
    """A game's wallet at a host. `host_id` identifies the same host at another address."""

    host: str
    game: str
    host_id: str | None = None

    def holds(self, admission: Admission) -> bool:
        request = admission.request
        if request is None or request.game != self.game:
            return False
        same_id = self.host_id is not None and request.host_id == self.host_id
        return same_id or _canonical(request.host) == _canonical(self.host)


def objection(
    admissions: Iterable[Admission], account: Account, key: str | None = None
) -> RuntallyError | None:
    """Why no payment may go to this account, or None if one may.

    A stream that cannot be read in full may hide a payment to any account, so it stops them all.
    """
    admissions = list(admissions)
    if hidden := unreadable(admissions, "Nothing was sent"):
        return hidden
    for admission in filter(account.holds, admissions):
        if admission.payment == "unknown":
            return RuntallyError(
                f"Nothing was sent, because the outcome of payment {admission.name} is unknown. "
                f"Run `runtally hosted resolve --host {account.host} --game {account.game}`.",
                code="payment_unknown",
            )
        if admission.name == key and admission.payment != "accepted":
            return Refused(
                f"That quote's payment was {admission.payment}, and nothing was charged. "
                "A quote can be sent for payment only once, so ask for a new one.",
                code="quote_spent",
            )
    return None


def unreadable(admissions: Iterable[Admission], effect: str) -> RuntallyError | None:
    """The first stream that may hide a payment. `effect` starts the error message."""
    return next(filter(None, (_unreadable(each, effect) for each in admissions)), None)


def _unreadable(admission: Admission, effect: str) -> RuntallyError | None:
    omitted, stream = +admission.omitted, admission.stream
    if omitted["damaged"]:
        return DamagedJournal(
            f"{effect}, because {stream}.jsonl is damaged and may hide a payment. "
            "Run `runtally verify`."
        )
    if omitted["unknown"]:
        return Refused(
            f"{effect}, because a later release wrote to {stream}.jsonl. Upgrade runtally.",
            code="later_release",
        )
    # A stream holds one payment, so lines lost beside its outcome cannot hide another.
    if omitted["lost"] and admission.request is None and admission.outcome is None:
        return RuntallyError(
            f"{effect}, because lines of {stream}.jsonl were lost. Ask the host's operator whether "
            "it was charged, and run "
            f"`runtally hosted resolve {admission.name} --record charged|void --reason TEXT`.",
            code="payment_unknown",
        )
    return None


def _canonical(host: str) -> str:
    for name in _LOOPBACK_NAMES:
        host = host.replace(name, "://127.0.0.1")
    return host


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
    """How the quote contradicts itself, if it does."""
    if sum(line.cents for line in quote.lines) != quote.total_cents:
        return "its lines do not add up to its total"
    if quote.due_cents != quote.total_cents - quote.reserved_cents:
        return "the amount due is not its total minus the amount reserved"
    if {line.controller for line in quote.lines} != set(quote.order.controllers):
        return "its lines are not for its controllers"
    if quote.plan_hash != plan_hash(quote):
        return "its plan hash does not match its contents"
    return None
