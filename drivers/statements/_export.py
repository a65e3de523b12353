"""Reading one export: the rows that were asked for, added up, and the time that it spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runtally.drivers.files import InputFile
from runtally.drivers.statements._cost_tables import cloud_format, mapped_format
from runtally.drivers.statements._currencies import currency_of, dollars_for
from runtally.drivers.statements._formats import BillItem, Format, fixed_format, required
from runtally.drivers.statements._reports import JsonTable
from runtally.drivers.tables import (
    MAX_TITLE_LINES,
    UNSTATED,
    Header,
    Row,
    Spelling,
    Table,
    is_total,
    open_table,
)
from runtally.journal import BadInput
from runtally.journal.events import BilledLine
from runtally.projections.audit import NOT_USAGE, LineKey, plus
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

# Above the header of Google's cost table, whose columns say only $.
_TITLE_CURRENCY = re.compile(r'"?Currency"?[,;\t]"?([A-Z]{3})\b')
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_INSTANT = timedelta(microseconds=1)


class Selection(NamedTuple):
    """The days to read, and for each filter of `OWNERS` the names to keep."""

    first_day: date
    last_day: date
    owners: Mapping[str, Sequence[str]]


class Reading(NamedTuple):
    """`fx` has the dollars for one unit of each currency.

    `columns` is what `--map` gave, and `provider` is who sent such a table if no column says.
    """

    spelling: Spelling = UNSTATED
    fx: Mapping[str, Decimal] = {}
    columns: Mapping[str, str] = {}
    provider: str | None = None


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
    excluded_usd: Decimal = Decimal(0)
    fx: dict[str, Decimal] = field(default_factory=dict)
    identities: set[int] = field(default_factory=set)
    days: set[date] = field(default_factory=set)

    @property
    def last_day(self) -> date:
        return (self.end - _INSTANT).date()


def read_export(file: InputFile, selection: Selection, reading: Reading) -> StatementFile:
    path, (table, form) = file.path, _open(file, reading)
    export, sums = StatementFile(path, file.scan.sha256, form), _Sums(form)
    rows, undated = Counter[int](), []

    def enter(row: Row, day: date, items: Sequence[BillItem]) -> None:
        chosen = bool(items) and _is_chosen(export, row, selection)
        provider, cloud = (form.provider, None) if form.provider else form.biller(row)
        if chosen or form.provider:
            export.providers.add(provider)
            export.clouds[provider].add(cloud)
        rate = _rate(export, row, reading.fx)
        for item in items:
            sums.note_places(item)
            if chosen and selection.first_day <= day <= selection.last_day:
                sums.add(row, provider, day, item, rate)
            else:
                export.excluded_usd += (item.usd or 0) * rate

    for row in (row for row in table if not form.skips(row)):
        day = None if form.has_undated and not row.text(form.start) else _note_time(export, row)
        items = [i for i in form.items(row) if not (is_total(i.model) or is_total(i.token_type))]
        if items:
            rows[content := hash(tuple(cell.strip() for cell in row.cells))] += 1
            export.repeated_lines += [row.line] if rows[content] > 1 else []
            if form.counted and form.provider == "openai":
                export.subjects.add(_subject(row))
            if form.identity:
                export.identities.add(hash(tuple(map(row.text, form.identity))))
        if day:
            enter(row, day, items)
        elif all(item.token_type in NOT_USAGE for item in items):
            undated.append((row, items))
        else:
            raise row.error(f"it has no {form.start}")
    if export.start > export.end:
        raise BadInput(f"{path} has no rows. Export it again, for days on which there was use.")
    if len(rows) > 1 and min(rows.values()) > 1:
        raise BadInput(
            f"Every row of {path} is in it twice, from {table.unit} {export.repeated_lines[0]} "
            "on, as if pasted in again. Remove the copy, or download the file again.",
            code="overlap",
        )
    for row, items in undated:
        enter(row, export.last_day, items)
    export.lines = sums.lines()
    return export


def _open(file: InputFile, reading: Reading) -> tuple[Table, Format]:
    mapped = partial(mapped_format, reading.columns, reading.provider)
    format_of, text = mapped if reading.columns else _known_format, file.json_text
    spelling = reading.spelling
    table = JsonTable(file.path, text, spelling) if text else open_table(file, format_of, spelling)
    if table and (form := format_of(table.header)):
        titles = islice(file.lines(), MAX_TITLE_LINES if form.notes and table.delimiter else 0)
        if found := next(filter(None, map(_TITLE_CURRENCY.match, titles)), None):
            form = form._replace(currency=lambda _: found[1], notes=form.notes[:1])
        return table, form
    if reading.columns:
        names = ", ".join(reading.columns.values())
        message = f"{file.path} has no header with all the columns that --map names: {names}."
    else:
        message = (
            f"{file.path} does not have the columns of an export that runtally knows. Use the "
            "file as it was downloaded, grouped by day, or name its columns with --map time=NAME "
            "--map cost=NAME. For a log of your own calls, use `runtally import`."
        )
    raise BadInput(message, code="unknown_columns")


def _known_format(header: Header) -> Format | None:
    return fixed_format(header) or cloud_format(header)


def _rate(export: StatementFile, row: Row, fx: Mapping[str, Decimal]) -> Decimal:
    form = export.format
    if form.places is None or not form.needs:
        return Decimal(1)
    currency = currency_of(row, form.needs[0], form.currency(row))
    rate = dollars_for(currency, fx, row)
    if currency in fx:
        export.fx[currency] = rate
    return rate


def _subject(row: Row) -> str:
    """The `object` is as in organization.usage.embeddings.result."""
    usual = "completions" if "output_tokens" in row.table.header else "embeddings"
    return (row.text("object") or usual).removesuffix(".result").rpartition(".")[2]


def _note_time(export: StatementFile, row: Row) -> date:
    form = export.format
    start = required(row, row.moment, form.start)
    midnight = datetime.combine(start.date(), time(), UTC)
    end = row.moment(form.end) if form.end else None
    if end and form.includes_end:
        end = datetime.combine(end.date(), time(), UTC) + DAY
    if end is None or end <= start:
        start, end = midnight, midnight + DAY
    export.start, export.end = min(export.start, start), max(export.end, end)
    export.has_long_rows |= end > midnight + DAY
    if isinstance(row.table, JsonTable):
        export.starts.add(start)
        if row.line in row.table.unfinished:
            export.continues_at.add(end)
    export.days.add(start.date())
    return start.date()


def _is_chosen(export: StatementFile, row: Row, selection: Selection) -> bool:
    chosen = True
    for owner, columns in OWNERS.items():
        own = [column for its, column in export.format.owners if its == owner]
        names = {name for column in (*columns, *own) if (name := row.text(column))}
        # AWS sells most of Bedrock's models through its Marketplace, each as a service.
        if any(name.endswith("(Amazon Bedrock Edition)") for name in names):
            names |= {"Amazon Bedrock", "AmazonBedrock"}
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
        # How many rows each line has, a row in another currency counting as its rate.
        self._rows: dict[LineKey, Decimal] = defaultdict(Decimal)

    def note_places(self, item: BillItem) -> None:
        if item.usd:
            places = -int(item.usd.as_tuple().exponent)
            self._places = min(max(self._places, places), MAX_PLACES)

    def add(self, row: Row, provider: str, day: date, item: BillItem, rate: Decimal) -> None:
        names = (item.model and model_name(item.model)) or None, item.token_type, item.request_id
        if any(len(name or "") > MAX_NAME_CHARS for name in names):
            raise row.error(f"it has a name over the limit of {MAX_NAME_CHARS} characters")
        key = LineKey(provider, day, *names)
        if item.request_id and key in self._items:
            raise row.error(f"the request {item.request_id} is on an earlier line too")
        before = self._items.get(key, BillItem())
        # OpenAI's zero is 0E-6176, and would bring its decimals into every sum.
        usd = None if item.usd is None else (before.usd or 0) + (item.usd or Decimal(0)) * rate
        self._items[key] = BillItem(usd=usd, counts=plus(before.counts, item.counts))
        self._rows[key] += rate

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
