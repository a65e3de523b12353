"""A client's events for one admission, which is a payment to a host, and the values inside them.

The same values cross the wire and go in both journals, so decoding them validates a host's names.
States are plain strings, since a later host may have more. A host's own events are in `_ledger`.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta

from runtally.journal.events._audit import StreamHead
from runtally.journal.events._base import Count, Event, Instant, Part

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$(?!\n)"
# Safe as one step of a path or an address.
Id = Annotated[str, Meta(pattern=ID_PATTERN, extra={"name": True})]
Word = Annotated[str, Meta(min_length=1, max_length=300, extra={"name": True})]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)", extra={"name": True})]
Cents = Annotated[int, Meta(ge=0, le=10**12)]
Consent = Literal["terminal", "flag", "imported"]
# Who gave an outcome: the host in its reply, the host when asked later, or a person.
Witness = Literal["reply", "resolve", "person"]


def is_id(text: str) -> bool:
    return re.match(ID_PATTERN, text) is not None


class Order(Part, frozen=True, kw_only=True):
    """What a client asks a host to play."""

    build_id: Id
    controllers: tuple[Word, ...]
    steps: Count
    record_video: bool = False


class QuoteLine(Part, frozen=True, kw_only=True):
    """The most that one controller's `run` fee, `machine` time or `model` use can cost."""

    kind: Word
    controller: Word
    cents: Cents
    seconds: Count | None = None


class HostQuote(Part, frozen=True, kw_only=True):
    """A host's price for an order. `plan_hash` covers every other field."""

    quote_id: Id
    host_id: Id
    game: Id
    order: Order
    lines: tuple[QuoteLine, ...]
    total_cents: Cents
    reserved_cents: Cents
    due_cents: Cents
    minimum_balance_cents: Cents
    price_version: Word
    policy_version: Word
    refund_terms: str
    expires_at: Instant
    plan_hash: Digest


class BuildState(Part, frozen=True, kw_only=True):
    """An uploaded build, and the money that is held while it is validated."""

    build_id: Id
    key: Word
    name: str
    state: Word
    hold_cents: Cents
    hold_returned: bool
    created_at: Instant
    expires_at: Instant
    reason: str | None = None


class AdmissionState(Part, frozen=True, kw_only=True):
    """A paid order, as its host sees it. Once it is `settled`, its money does not move again."""

    admission_id: Id
    key: Word
    state: Word
    charged_cents: Cents
    refunded_cents: Cents
    settled: bool
    created_at: Instant
    execution_state: Word | None = None
    job_id: Id | None = None
    ended_at: Instant | None = None
    cancel_requested: bool = False
    reason: str | None = None


class JobState(Part, frozen=True, kw_only=True):
    """The work that an admission paid for."""

    job_id: Id
    admission_id: Id
    state: Word
    created_at: Instant
    ended_at: Instant | None = None
    summary_report: Word | None = None
    reason: str | None = None


class PlayState(Part, frozen=True, kw_only=True):
    """One run of a job. The module `aggregate_report` writes the report and plays nothing."""

    run_id: Id
    module: Word
    state: Word
    controller: Word | None = None
    findings: Count | None = None
    would_continue: bool | None = None
    video: bool = False


class AdmissionRequested(Event, tag="admission.requested", frozen=True, kw_only=True):
    """A payment for a run, or a build's hold, is about to be sent. `key` makes it idempotent.

    One that was imported has no amount, and was first sent at `created_at`.
    """

    key: Word
    kind: Literal["run", "build"]
    host: Word
    game: Word
    consent: Consent
    cents: Cents | None = None
    host_id: Id | None = None
    subject: str | None = None
    quote: HostQuote | None = None
    quote_id: Word | None = None
    plan_hash: Word | None = None
    created_at: Instant | None = None


class AdmissionAccepted(Event, tag="admission.accepted", frozen=True, kw_only=True):
    """The host took the money. For a hold, `admission_id` is the build's id."""

    by: Witness
    admission_id: Id | None = None
    cents: Cents | None = None
    reason: str | None = None


class AdmissionRefused(Event, tag="admission.refused", frozen=True, kw_only=True):
    """The host refused the payment, and charged nothing."""

    code: Word
    message: str
    top_up_cents: Cents | None = None


class AdmissionUnanswered(Event, tag="admission.unanswered", frozen=True, kw_only=True):
    """The payment got no clear answer, so its outcome is unknown. A killed client omits this."""

    reason: str


class AdmissionVoided(Event, tag="admission.voided", frozen=True, kw_only=True):
    """The payment was never taken."""

    by: Witness
    reason: str | None = None


class AdmissionPolled(Event, tag="admission.polled", frozen=True, kw_only=True):
    """The host's state of an admission. It is recorded only when it has changed."""

    admission: AdmissionState
    job: JobState | None = None
    runs: tuple[PlayState, ...] = ()


class BuildPolled(Event, tag="build.polled", frozen=True, kw_only=True):
    """The host's state of a build and its hold. It is recorded only when it has changed."""

    build: BuildState


class CancelRequested(Event, tag="cancel.requested", frozen=True, kw_only=True):
    """The host is about to be asked to stop the work."""


class DownloadStarted(Event, tag="download.started", frozen=True, kw_only=True):
    """These streams from the host were verified, and are about to be put in this journal."""

    report_id: Id
    heads: tuple[StreamHead, ...]


class DownloadEnded(Event, tag="download.ended", frozen=True, kw_only=True):
    """The downloaded streams and their evidence are in this journal."""
