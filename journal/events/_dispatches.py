"""Events of a dispatch, which is one attempt at one model call, and the rates that price it."""

from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, Literal

from msgspec import Meta

from runtally.journal.events._base import Count, Event, Instant, Name, Part

# Bounded, so that sums fit the 64 bits that a cache or a warehouse gives them.
Used = Annotated[int, Meta(ge=0, le=10**15)]
Billing = Literal["api-key", "subscription", "cloud"]
Outcome = Literal[
    "completed",  # the answer arrived whole
    "discarded",  # it arrived whole, but was unusable or a later attempt replaced it
    "error",  # the provider reported an error, in the status or inside a 200
    "cut",  # the connection closed before the answer's end
    "timeout",
    "cancelled",  # we stopped listening
    "unsent",  # the connection never opened
    "unfinished",  # no end was journalled; only projections and corrections say this
]


class Usage(Part, frozen=True, kw_only=True):
    """What one model used in one pass. The four token classes do not overlap.

    `cache_write_1h` is the part of `cache_write` that is kept for an hour, `reasoning` is the part
    of `output` that the provider reports as reasoning, and `audio` is the audio part of all four.

    `details` counts whatever else has a price of its own: a part of a class, such as `input_audio`,
    or uses of a tool, such as `file_searches`. `caveats` says what could not be understood, which
    makes the cost a floor. `unbilled` marks a refusal that the provider does not charge for.
    `summed` marks the sum of many calls, which says nothing of how long each prompt was.
    """

    model: Name | None = None
    input: Used
    cache_read: Used
    cache_write: Used
    output: Used
    cache_write_1h: Used = 0
    reasoning: Used | None = None
    audio: Used = 0
    web_searches: Used = 0
    details: dict[Name, Used] | None = None
    caveats: tuple[str, ...] = ()
    unbilled: bool = False
    summed: bool = False


class DispatchStarted(Event, tag="dispatch.started", frozen=True, kw_only=True):
    """A request is about to be sent. `model` is the one asked for.

    `code_side` marks a step that calls no model. `called_at` is set when the call was made at
    another time than this event, as in an import. `labels` say whose call it was, such as its team.
    """

    dispatch_id: Name
    engine: Name
    model: Name | None = None
    stage: str | None = None
    billing: Billing | None = None
    attempt: Count = 1
    code_side: bool = False
    projected_usd: Decimal | None = None
    called_at: Instant | None = None
    labels: dict[Name, str] | None = None


class DispatchMetered(Event, tag="dispatch.metered", frozen=True, kw_only=True):
    """Usage seen so far in a streamed response. It replaces any seen before."""

    dispatch_id: Name
    usage: tuple[Usage, ...]
    response_id: Name | None = None
    tier: Name | None = None
    region: Name | None = None


class DispatchEnded(Event, tag="dispatch.ended", frozen=True, kw_only=True):
    """A dispatch is over. `usage` is the last seen, and `usage_final` says it was the closing one.

    `tier` and `region` are as served. `reported_usd` is a charge that the provider stated, and
    `upstream_usd` one that it says another vendor will make. `wrote_bytes` is the size of what an
    imported attempt left behind: 0 when it wrote nothing.
    """

    dispatch_id: Name
    outcome: Outcome
    status: Count | None = None
    usage: tuple[Usage, ...] = ()
    usage_final: bool = False
    raw_usage: dict[str, Any] | None = None
    request_id: Name | None = None
    response_id: Name | None = None
    tier: Name | None = None
    region: Name | None = None
    reported_usd: Decimal | None = None
    upstream_usd: Decimal | None = None
    stop_reason: str | None = None
    stop_category: str | None = None
    error: str | None = None
    elapsed_ms: Count | None = None
    wrote_bytes: Count | None = None


class DispatchCorrected(Event, tag="dispatch.corrected", frozen=True, kw_only=True):
    """Usage that arrived late or was corrected. It goes in the dispatch's own stream.

    It carries the end that it replaces, in `before`, so a reader need not remember dispatches.
    `by_import` is the run of the import that made it, so that undoing that import takes it back.
    """

    started: DispatchStarted
    before: DispatchEnded
    after: DispatchEnded
    author: str
    reason: str
    by_import: Name | None = None


class DispatchWithdrawn(Event, tag="dispatch.withdrawn", frozen=True, kw_only=True):
    """A dispatch no longer counts. It carries the start and the end that it takes back."""

    started: DispatchStarted
    ended: DispatchEnded
    author: str
    reason: str


class Prices(Part, frozen=True, kw_only=True):
    """Dollars per million tokens or per thousand uses, above `above_tokens` of context."""

    above_tokens: Count = 0
    input: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    output: Decimal | None = None
    web_searches: Decimal | None = None
    details: dict[Name, Decimal] | None = None


class Rate(Part, frozen=True, kw_only=True):
    """What one model costs on one tier from `first_day` to `last_day`, and the price's source.

    With `half_hour`, it holds only for the half hour that starts then, in UTC. A `caveat` says why
    the real cost may be more.
    """

    provider: Name
    model: Name
    tier: Name = "standard"
    region: Name | None = None
    first_day: date | None = None
    last_day: date | None = None
    prices: tuple[Prices, ...]
    source: str
    half_hour: time | None = None
    caveat: str | None = None


class RateRecorded(Event, tag="rate.recorded", frozen=True, kw_only=True):
    """The rate in force for this stream's later dispatches, so that their cost cannot drift."""

    rate: Rate
