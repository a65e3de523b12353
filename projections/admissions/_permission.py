"""Whether we may pay: one pure decision over every admission in the journal."""

from collections.abc import Iterable
from typing import NamedTuple

from runtally.journal import DamagedJournal, Refused, RuntallyError
from runtally.projections.admissions._admission import Admission

_LOOPBACK_NAMES = ("://localhost", "://[::1]")


class Account(NamedTuple):
    """A game's wallet at a host. `host_id` tells the same host at another address."""

    host: str
    game: str
    host_id: str | None = None

    def holds(self, admission: Admission) -> bool:
        request = admission.request
        if request is None or request.game != self.game:
            return False
        same_id = self.host_id is not None and request.host_id == self.host_id
        return same_id or _place(request.host) == _place(self.host)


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
                "A quote is offered for payment once, so ask for a new one.",
                code="quote_spent",
            )
    return None


def unreadable(admissions: Iterable[Admission], so: str) -> RuntallyError | None:
    """The first stream that may hide a payment. `so` starts the sentence, with what follows."""
    return next(filter(None, (_unreadable(each, so) for each in admissions)), None)


def _unreadable(admission: Admission, so: str) -> RuntallyError | None:
    omitted, stream = +admission.omitted, admission.stream
    if omitted["damaged"]:
        return DamagedJournal(
            f"{so}, because {stream}.jsonl is damaged and may hide a payment. "
            "Run `runtally verify`."
        )
    if omitted["unknown"]:
        return Refused(
            f"{so}, because a later release wrote to {stream}.jsonl. Upgrade runtally.",
            code="later_release",
        )
    # A stream holds one payment, so lines lost beside its outcome cannot hide another.
    if omitted["lost"] and admission.request is None and admission.outcome is None:
        return RuntallyError(
            f"{so}, because lines of {stream}.jsonl were lost. Find out what was paid, and run "
            f"`runtally hosted resolve {admission.name} --record charged|void --reason TEXT`.",
            code="payment_unknown",
        )
    return None


def _place(host: str) -> str:
    for name in _LOOPBACK_NAMES:
        host = host.replace(name, "://127.0.0.1")
    return host
