"""What every reader of a log gives: a row for each line, known by a digest of its content."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from runtally.drivers.tables import UNSTATED, Spelling
from runtally.drivers.usage import short
from runtally.journal import BadInput
from runtally.journal.events import Billing, DispatchEnded, DispatchStarted, Usage
from runtally.projections.billing import MODES
from runtally.projections.costs import Dispatch, tokens_in
from runtally.projections.labels import checked_labels
from runtally.projections.otlp import SpanDispatch
from runtally.projections.providers import engine_serving

Alias = tuple[bytes, str | None]
_ABOUT_A_CALL = {"time", "model", "id", "engine", "billing", "stage", "tier"}


class ImportOptions(NamedTuple):
    """The flags of `runtally import`. `names` gives the log's own name for a field.

    `model` and `day` are for rows that have none. `ignored` has the keys of counts that are free.
    """

    names: Mapping[str, str] = {}
    engine: str | None = None
    billing: Billing | None = None
    stage: str | None = None
    spelling: Spelling = UNSTATED
    model: str | None = None
    tier: str | None = None
    day: date | None = None
    ignored: tuple[str, ...] = ()
    labels: Mapping[str, str] = {}
    label_columns: Mapping[str, str] = {}

    @property
    def maps_usage(self) -> bool:
        """Then the generic reader takes every row, whatever its format."""
        return not _ABOUT_A_CALL.issuperset(self.names)

    @property
    def noon(self) -> datetime | None:
        """A time for a call of which only the day is known, well away from any other day."""
        return datetime.combine(self.day, time(12), UTC) if self.day else None


class LogRow(NamedTuple):
    """A call, which has no id yet; or a `problem`; or neither, for a row about something else.

    `supersedes` says that this attempt replaced the one before it. `aliases` lazily gives the
    digest and response id that the row has under each of its `misreadings`. A table's row has its
    `cells`, and is not `ended` if it is the last and has no line end.

    `repeat`, `session`, `parts` and `exported` are as in `Logged`. `doubt` is for a warning.
    `by_format` says that a format's reader made it, and not the generic one.
    """

    line: int
    digest: bytes = b""
    call: Dispatch | None = None
    problem: str | None = None
    supersedes: bool = False
    aliases: Iterable[Alias] = ()
    cells: Sequence[str] = ()
    ended: bool = True
    repeat: bool = False
    session: str | None = None
    parts: Sequence["LogRow"] = ()
    exported: SpanDispatch | None = None
    doubt: str | None = None
    by_format: bool = False


class LogFile(NamedTuple):
    """`rows` may be called more than once.

    `fields` gives the log's own name for each field that its first rows have. `formats` gains
    the name of each format that its rows show.
    """

    rows: Callable[[], Iterator[LogRow]]
    fields: Callable[[], dict[str, str]] = dict
    formats: Collection[str] = ()


class NotALog(BadInput):
    """Among other files, it is passed over."""


def misreadings(texts: list[str]) -> Iterator[list[str]]:
    """The texts as an earlier import may have read them, since its rows are known by that reading.

    Release 0.1 read all of a UTF-8 file as Windows-1252 if it met one bad byte, or else replaced
    the byte. And as a file grows, most of its lines may come to show another encoding.
    """
    for saved, read in (("utf-8", "cp1252"), ("utf-8", "utf-8"), ("cp1252", "utf-8")):
        with suppress(UnicodeEncodeError):
            old = [text.encode(saved, "surrogateescape").decode(read, "replace") for text in texts]
            if old != texts:
                yield old


def named(call: Dispatch, key: str) -> Dispatch:
    return Dispatch(replace(call.started, dispatch_id=key), replace(call.ended, dispatch_id=key))


def digest(content: bytes) -> bytes:
    return sha256(content).digest()[:12]


def unless_blank(usage: tuple[Usage, ...], stated_usd: Decimal | None) -> tuple[Usage, ...]:
    """No call uses nothing. Loggers write zeros when the provider gave no counts."""
    used = (tokens_in(u) or u.web_searches or u.details or u.caveats or u.summed for u in usage)
    return usage if stated_usd is not None or any(used) else ()


def call(
    at: datetime,
    ended: DispatchEnded,
    hints: ImportOptions,
    *,
    model: str | None,
    engine: str | None,
    billing: str | None,
    stage: str | None,
    attempt: int | None = None,
    code_side: bool = False,
    labels: Mapping[str, str] = {},
) -> Dispatch:
    billing = (billing or "").lower().replace("_", "-")
    started = DispatchStarted(
        dispatch_id="",
        engine=short(hints.engine or engine) or engine_serving(model) or "unknown",
        model=short(model),
        stage=short(hints.stage or stage),
        billing=hints.billing or next((mode for mode in MODES if mode == billing), None),
        attempt=1 if attempt is None else attempt,
        code_side=code_side,
        called_at=at,
        labels=checked_labels({**labels, **hints.labels}) if labels or hints.labels else None,
    )
    return Dispatch(started, replace(ended, tier=hints.tier) if hints.tier else ended)
