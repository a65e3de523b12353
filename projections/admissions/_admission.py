"""An admission is one payment to a host, for a run or a build's hold. This folds its stream."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal, Self

from msgspec import Struct, field

from runtally.journal import Entry, events
from runtally.projections.fold import fold, omission

Payment = Literal["unknown", "accepted", "refused", "void"]
Outcome = events.AdmissionAccepted | events.AdmissionRefused | events.AdmissionVoided

_PAYMENTS: dict[type, Payment] = {
    events.AdmissionAccepted: "accepted",
    events.AdmissionRefused: "refused",
    events.AdmissionVoided: "void",
}


class Admission(Struct):
    """`request` is None if the client died before it could ask, or if that line is lost."""

    stream: str
    request: events.AdmissionRequested | None = None
    outcome: Outcome | None = None
    unanswered: events.AdmissionUnanswered | None = None
    poll: events.AdmissionPolled | None = None
    build: events.BuildPolled | None = None
    cancel_requested: bool = False
    download: events.DownloadStarted | None = None
    downloaded: bool = False
    omitted: Counter[str] = field(default_factory=Counter)

    def step(self, entry: Entry) -> None:
        match entry:
            case events.AdmissionRequested():
                self.request = self.request or entry
            case events.AdmissionAccepted() | events.AdmissionRefused() | events.AdmissionVoided():
                if self.outcome is None or _rank(entry) > _rank(self.outcome):
                    self.outcome = entry
            case events.AdmissionUnanswered():
                self.unanswered = entry
            # Two processes may poll at once, and the slower must not unsettle the money.
            case events.AdmissionPolled() if entry.admission.settled or not self.settled:
                self.poll = entry
            case events.BuildPolled() if entry.build.hold_returned or not self.settled:
                self.build = entry
            case events.CancelRequested():
                self.cancel_requested = True
            case events.DownloadStarted():
                self.download = entry
            case events.DownloadEnded():
                self.downloaded = True
            case _ if omitted := omission(entry):
                cause, lines = omitted
                self.omitted[cause] += lines

    def view(self) -> Self:
        return self

    @property
    def name(self) -> str:
        return self.stream.rpartition("/")[2]

    @property
    def is_run(self) -> bool:
        return self.request is not None and self.request.kind == "run"

    @property
    def is_upload(self) -> bool:
        return self.request is not None and not self.is_run

    @property
    def requested_at(self) -> datetime | None:
        return (self.request.created_at or self.request.at) if self.request else None

    @property
    def hosts_streams(self) -> tuple[str, ...]:
        """The streams that were downloaded for it. The host paid for their dispatches."""
        return tuple(head.stream for head in self.download.heads) if self.download else ()

    @property
    def payment(self) -> Payment:
        return _PAYMENTS.get(type(self.outcome), "unknown")

    @property
    def by_person(self) -> bool:
        return self.outcome is not None and _by_person(self.outcome)

    @property
    def admission_id(self) -> str | None:
        outcome = self.outcome
        return outcome.admission_id if isinstance(outcome, events.AdmissionAccepted) else None

    @property
    def settled(self) -> bool:
        if self.poll:
            return self.poll.admission.settled
        return self.build.build.hold_returned if self.build else self.took_nothing

    @property
    def took_nothing(self) -> bool:
        return self.payment in ("refused", "void") and not self.poll

    @property
    def charged_cents(self) -> int | None:
        """None when it is not known."""
        if self.poll:
            return self.poll.admission.charged_cents
        if isinstance(self.outcome, events.AdmissionAccepted):
            return self.outcome.cents
        return 0 if self.outcome else None

    @property
    def refunded_cents(self) -> int | None:
        if self.poll:
            return self.poll.admission.refunded_cents
        return 0 if self.outcome else None


def admission(stream: str, entries: Iterable[Entry]) -> Admission:
    return fold(entries, Admission(stream))


def _by_person(outcome: Outcome) -> bool:
    return not isinstance(outcome, events.AdmissionRefused) and outcome.by == "person"


def _rank(outcome: Outcome) -> tuple[bool, bool]:
    """An outcome from the host outranks one recorded by hand. Then a charge outranks none."""
    return not _by_person(outcome), isinstance(outcome, events.AdmissionAccepted)


class HostedCharge(Struct, frozen=True):
    """One admission's part in a tally."""

    day: date
    charged_cents: int | None
    refunded_cents: int
    settled: bool


class HostedCharges(Struct, frozen=True):
    """The amounts leave out `unknown` payments. `net_cents` is None if they are all there is."""

    admissions: int
    unknown: int
    unsettled: int
    charged_cents: int
    refunded_cents: int
    net_cents: int | None
    complete: bool


def hosted_charge(admission: Admission) -> HostedCharge | None:
    """What a hosted run cost, kept apart from model cost. A build's hold is not a charge."""
    if not (admission.is_run and admission.requested_at) or admission.took_nothing:
        return None
    return HostedCharge(
        day=admission.requested_at.date(),
        charged_cents=admission.charged_cents,
        refunded_cents=admission.refunded_cents or 0,
        settled=admission.settled,
    )


def hosted_charges(charges: Iterable[HostedCharge], *, whole: bool) -> HostedCharges | None:
    if not (charges := list(charges)):
        return None
    known = [charge for charge in charges if charge.charged_cents is not None]
    charged = sum(charge.charged_cents or 0 for charge in known)
    refunded = sum(charge.refunded_cents for charge in known)
    return HostedCharges(
        admissions=len(known),
        unknown=len(charges) - len(known),
        unsettled=sum(not charge.settled for charge in known),
        charged_cents=charged,
        refunded_cents=refunded,
        net_cents=charged - refunded if known else None,
        complete=whole and all(charge.settled for charge in charges),
    )
