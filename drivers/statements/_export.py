"""Reading one export: the rows that were asked for, added up, and the time that it spans."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from runtally.drivers.files import InputFile
from runtally.drivers.statements._formats import (
    BillItem,
    Format,
    focus_provider,
    format_of,
    required,
)
from runtally.drivers.statements._reports import JsonTable
from runtally.drivers.tables import Row, Spelling, is_total, not_dollars, open_table
from runtally.journal import BadInput
from runtally.journal.events import BilledLine
from runtally.projections.audit import LineKey, plus
from runtally.projections.costs import DAY
from runtally.projections.providers import model_name

# The columns in which each filter looks.
OWNERS = {
    "key": ("api_key", "api_key_id", "api_key_name"),
    "workspace": ("workspace", "workspace_id", "workspace_name"),
    "project": ("project_id", "project_name", "project", "SubAccountId", "SubAccountName"),
    "provider": ("ProviderName", "ServiceProviderName"),
    "service": ("ServiceName", "ServiceCategory"),
}
MAX_NAME_CHARS = 200
# Past this, digits are the noise of a provider's binary arithmetic and not its rounding.
MAX_PLACES = 10

_CURRENCIES = ("currency", "amount_currency", "BillingCurrency")
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)


class Selection(NamedTuple):
    """The days to read, and for each filter of `OWNERS` the names to keep."""

    first_day: date
    last_day: date
    owners: Mapping[str, Sequence[str]]


@dataclass
class StatementFile:
    """`start` and `end` span all its rows. `names` has the owners on them, chosen or not."""

    path: Path
    sha256: str
    format: Format
    start: datetime = _LATEST
    end: datetime = _EARLIEST
    lines: list[BilledLine] = field(default_factory=list)
    providers: set[str] = field(default_factory=set)
    clouds: dict[str, set[str | None]] = field(default_factory=lambda: defaultdict(set))
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Each name that a filter gave, with all the names that its rows have for the same owner.
    aliases: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    unnamed: set[str] = field(default_factory=set)
    # Where a page that says there are more leaves off, and where each bucket starts.
    continues_at: set[datetime] = field(default_factory=set)
    starts: set[datetime] = field(default_factory=set)
    has_long_rows: bool = False
    # What OpenAI's usage is of, such as embeddings. It has a file for each.
    subjects: set[str] = field(default_factory=set)
    repeated_lines: list[int] = field(default_factory=list)
    not_chosen_usd: Decimal = Decimal(0)

    @property
    def last_day(self) -> date:
        return (self.end - _INSTANT).date()


def read_export(file: InputFile, selection: Selection, spelling: Spelling) -> StatementFile:
    path, text = file.path, file.json_text
    table = JsonTable(path, text) if text else open_table(file, format_of, spelling)
    if not (table and (form := format_of(table.header))):
        raise BadInput(
            f"{path} does not have the columns of an Anthropic, OpenAI, OpenRouter or FOCUS "
            "export. Use the file as it was downloaded; for a log of your own calls, use "
            "`runtally import`.",
            code="unknown_columns",
        )
    export, sums = StatementFile(path, file.scan.sha256, form), _Sums(form)
    rows = Counter[int]()
    for row in table:
        day = _note_time(export, row)
        items = [i for i in form.items(row) if not (is_total(i.model) or is_total(i.token_type))]
        for column in _CURRENCIES:
            if (currency := (row.text(column) or "USD").upper()) not in ("USD", "$", "US$"):
                raise not_dollars(row.place, currency[:20])
        if items:
            rows[content := hash(tuple(cell.strip() for cell in row.cells))] += 1
            export.repeated_lines += [row.line] if rows[content] > 1 else []
            if form.counted and form.provider == "openai":
                export.subjects.add(_subject(row))
        chosen = bool(items) and _is_chosen(export, row, selection)
        provider, cloud = (form.provider, None) if form.provider else focus_provider(row)
        if chosen or form.provider:
            export.providers.add(provider)
            export.clouds[provider].add(cloud)
        for item in items:
            sums.note_places(item)
            if chosen and selection.first_day <= day <= selection.last_day:
                sums.add(row, provider, day, item)
            else:
                export.not_chosen_usd += item.usd or 0
    if export.start > export.end:
        raise BadInput(f"{path} has no rows. Export it again, for days on which there was use.")
    if len(rows) > 1 and min(rows.values()) > 1:
        raise BadInput(
            f"Every row of {path} is in it twice, from {table.unit} {export.repeated_lines[0]} "
            "on, as if pasted in again. Remove the copy, or download the file again.",
            code="overlap",
        )
    export.lines = sums.lines()
    return export


def _subject(row: Row) -> str:
    """The `object` is as in organization.usage.embeddings.result."""
    usual = "completions" if "output_tokens" in row.table.header else "embeddings"
    return (row.text("object") or usual).removesuffix(".result").rpartition(".")[2]


def _note_time(export: StatementFile, row: Row) -> date:
    form = export.format
    start = required(row, row.moment, form.start)
    midnight = datetime.combine(start.date(), time(), UTC)
    end = row.moment(form.end) if form.end else None
    if end is None or end <= start:
        start, end = midnight, midnight + DAY
    export.start, export.end = min(export.start, start), max(export.end, end)
    export.has_long_rows |= end > midnight + DAY
    if isinstance(row.table, JsonTable):
        export.starts.add(start)
        if row.line in row.table.unfinished:
            export.continues_at.add(end)
    return start.date()


def _is_chosen(export: StatementFile, row: Row, selection: Selection) -> bool:
    chosen = True
    for owner, columns in OWNERS.items():
        names = {name for column in columns if (name := row.text(column))}
        export.names[owner] |= names
        if not names:
            export.unnamed.add(owner)
        if wanted := selection.owners.get(owner):
            # Anthropic's reports give the default workspace no id.
            names = names or ({"default"} if owner == "workspace" else names)
            chosen &= not folded(names).isdisjoint(folded(wanted))
            for name in folded(names) & folded(wanted):
                export.aliases[owner, name] |= names
    return chosen


def folded(names: Sequence[str] | set[str]) -> set[str]:
    return {name.casefold() for name in names}


class _Sums:
    def __init__(self, form: Format) -> None:
        self._places = form.places or 0
        self._items: dict[LineKey, BillItem] = {}
        self._rows = Counter[LineKey]()

    def note_places(self, item: BillItem) -> None:
        if item.usd:
            places = -int(item.usd.as_tuple().exponent)
            self._places = min(max(self._places, places), MAX_PLACES)

    def add(self, row: Row, provider: str, day: date, item: BillItem) -> None:
        names = (item.model and model_name(item.model)) or None, item.token_type, item.request_id
        if any(len(name or "") > MAX_NAME_CHARS for name in names):
            raise row.error(f"it has a name over the limit of {MAX_NAME_CHARS} characters")
        key = LineKey(provider, day, *names)
        if item.request_id and key in self._items:
            raise row.error(f"the request {item.request_id} is on an earlier line too")
        before = self._items.get(key, BillItem())
        # OpenAI's zero is 0E-6176, and would bring its decimals into every sum.
        usd = None if item.usd is None else (before.usd or 0) + (item.usd or Decimal(0))
        self._items[key] = BillItem(usd=usd, counts=plus(before.counts, item.counts))
        self._rows[key] += 1

    def lines(self) -> list[BilledLine]:
        half = Decimal(5).scaleb(-self._places - 1)
        return [
            BilledLine(
                **key._asdict(),
                usd=item.usd,
                rounding_usd=Decimal(0) if item.usd is None else half * self._rows[key],
                counts=item.counts,
            )
            for key, item in self._items.items()
        ]
