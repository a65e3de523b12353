"""Events of the month end: explanations of gaps, closed periods and archives."""

from datetime import date, time
from decimal import Decimal
from typing import Literal

from runtally.journal.events._base import Count, Event, Evidence, Name, Part
from runtally.journal.events._dispatches import Rate


class Coverage(Part, frozen=True, kw_only=True):
    """The days that a statement covers for one provider, and which figures it has for them.

    For the provider `cloud`, `clouds` names the vendors that it has rows of, if all are known.
    For `google`, it names the engines in the same way.
    """

    provider: Name
    first_day: date
    last_day: date
    money: bool = False
    counted: tuple[Name, ...] = ()
    by_request: bool = False
    clouds: tuple[Name, ...] = ()


class Statement(Part, frozen=True, kw_only=True):
    """A provider's billing export, identified by the hash of its file.

    `excluded_usd` is what it bills outside the days and filters that were asked for. `fx` has
    the dollars for one unit of each other currency, at which its amounts were converted.
    """

    name: str
    format: Name
    sha256: Name
    covers: tuple[Coverage, ...]
    warnings: tuple[str, ...] = ()
    excluded_usd: Decimal | None = None
    fx: dict[Name, Decimal] | None = None


class BilledLine(Part, frozen=True, kw_only=True):
    """A statement's rows with the same dimensions, added up.

    `counts` holds one number, or for a request its uncached input, cache reads and output.
    """

    provider: Name
    day: date
    model: Name | None = None
    token_type: Name | None = None
    request_id: Name | None = None
    usd: Decimal | None = None
    rounding_usd: Decimal = Decimal(0)
    counts: tuple[Count, ...] = ()


class Filter(Part, frozen=True, kw_only=True):
    """Only rows whose `field`, such as the key, has this `value` were read.

    `aliases` are the other names that those rows give it, such as a key's id. `others` are the
    field's names in the rest of the rows, unless there are too many to list.
    """

    field: Name
    value: str
    aliases: tuple[str, ...] = ()
    others: tuple[str, ...] = ()


class GapExplained(Event, tag="gap.explained", frozen=True, kw_only=True):
    """Why a line of a reconciliation does not match. It holds only while the gap stays the same."""

    provider: Name
    day: date
    model: Name | None = None
    token_type: Name | None = None
    request_id: Name | None = None
    gap_usd: Decimal | None = None
    gap_tokens: int | None = None
    author: str
    reason: str


class StreamHead(Part, frozen=True, kw_only=True):
    """The `seq` and the hash of a stream's last event."""

    stream: Name
    seq: Count
    hash: Name


class ListedRate(Part, frozen=True, kw_only=True):
    """What the price catalogue said of one model on one day: a rate, or why it has none."""

    provider: Name
    model: Name
    tier: Name
    region: Name | None = None
    day: date
    answer: Rate | str
    half_hour: time | None = None


class ClosePrepared(Event, tag="close.prepared", frozen=True, kw_only=True):
    """Part of the input to a close. The input is split over events to keep each under 1 MiB.

    The highest `rules_version` among the parts is that of the billing rules that the close used.
    """

    statements: tuple[Statement, ...] = ()
    filters: tuple[Filter, ...] = ()
    lines: tuple[BilledLine, ...] = ()
    own_rates: tuple[Rate, ...] = ()
    listed_rates: tuple[ListedRate, ...] = ()
    heads: tuple[StreamHead, ...] = ()
    rules_version: Count = 1


class PeriodClosed(Event, tag="period.closed", frozen=True, kw_only=True):
    """A period's result, worked out from the `parts` events just before this one.

    `result` is the whole reconciliation as JSON. A reproduction must give `figures_sha256`, which
    leaves out the wording and whatever a later release adds. `previous` has the close before it,
    and any other that no close names yet. `basis` says whether `journal_usd` is only a floor.
    """

    first_day: date
    last_day: date
    parts: Count
    result: Evidence
    figures_sha256: Name
    billed_usd: Decimal | None
    journal_usd: Decimal | None
    unexplained_usd: Decimal | None
    author: str | None = None
    previous: tuple[StreamHead, ...] = ()
    basis: Literal["complete", "lower_bound", "unknown"] | None = None


class ArchivedCalls(Part, frozen=True, kw_only=True):
    """How many calls an archived stream had for one engine and way of billing, and when."""

    engine: Name
    billing: Name | None = None
    first_day: date
    last_day: date
    dispatches: Count


class StreamArchived(Event, tag="stream.archived", frozen=True, kw_only=True):
    """A stream that a pack holds whole. It may leave once `period.archived` follows.

    `ids` lists those of its calls and rows, so that no import adds them again.
    """

    head: StreamHead
    calls: tuple[ArchivedCalls, ...] = ()
    ids: Evidence | None = None


class PeriodArchived(Event, tag="period.archived", frozen=True, kw_only=True):
    """The streams of the `parts` events before this one left the journal, for a close's pack."""

    close: Name
    parts: Count
    pack: str
    pack_sha256: Name
