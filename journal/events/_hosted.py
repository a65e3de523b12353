"""Events of one paid plan, in the client's journal. A host's own are in `_ledger`."""

from typing import Literal

from runtally.journal.events._audit import StreamHead
from runtally.journal.events._base import Event, Instant
from runtally.journal.events._hosted_parts import (
    AdmissionState,
    BuildState,
    Cents,
    HostQuote,
    Id,
    JobState,
    PlayState,
    Word,
)

Consent = Literal["terminal", "flag", "imported"]
# Who gave an outcome: the host in its reply, the host when asked later, or a person.
Witness = Literal["reply", "resolve", "person"]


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
    """The host said for certain that it took nothing."""

    code: Word
    message: str
    top_up_cents: Cents | None = None


class AdmissionUnanswered(Event, tag="admission.unanswered", frozen=True, kw_only=True):
    """Why a payment has no outcome. A killed client leaves the same unknown without this."""

    reason: str


class AdmissionVoided(Event, tag="admission.voided", frozen=True, kw_only=True):
    """The payment was never taken."""

    by: Witness
    reason: str | None = None


class AdmissionPolled(Event, tag="admission.polled", frozen=True, kw_only=True):
    """What the host said, when it differed from what it had said before."""

    admission: AdmissionState
    job: JobState | None = None
    runs: tuple[PlayState, ...] = ()


class BuildPolled(Event, tag="build.polled", frozen=True, kw_only=True):
    """The same for a build and its hold."""

    build: BuildState


class CancelRequested(Event, tag="cancel.requested", frozen=True, kw_only=True):
    """The host is about to be asked to stop the work."""


class DownloadStarted(Event, tag="download.started", frozen=True, kw_only=True):
    """These streams of the host's were verified, and are about to be put in this journal."""

    report_id: Id
    heads: tuple[StreamHead, ...]


class DownloadEnded(Event, tag="download.ended", frozen=True, kw_only=True):
    """They are in place, with their evidence."""
