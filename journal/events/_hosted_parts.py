"""What a host states: quotes, and how builds, admissions and jobs stand.

The same values cross the wire and go in both journals, so decoding them checks a host's names.
States are plain strings: a later host may have more of them.
"""

import re
from typing import Annotated

from msgspec import Meta

from runtally.journal.events._base import Count, Instant, Part

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$(?!\n)"
# Safe as one step of a path or an address.
Id = Annotated[str, Meta(pattern=ID_PATTERN, extra={"name": True})]
Word = Annotated[str, Meta(min_length=1, max_length=300, extra={"name": True})]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)", extra={"name": True})]
Cents = Annotated[int, Meta(ge=0, le=10**12)]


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
    """An uploaded build, and the hold that its validation took."""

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
    """A paid plan. Once it is `settled`, its money does not move again."""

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
