"""Opening a log of JSON or a table, and refusing one that no reader could make sense of."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from runtally.drivers import tables
from runtally.drivers.files import BAD_BYTE, InputFile
from runtally.drivers.imports._fields import (
    FIELDS,
    TOKEN_FIELDS,
    USAGE_FIELDS,
    Cells,
    Fields,
    layout,
)
from runtally.drivers.imports._json_log import JsonLog
from runtally.drivers.imports._json_rows import json_object, json_objects, json_rows
from runtally.drivers.imports._json_values import is_json, json_texts
from runtally.drivers.imports._rows import ImportOptions, LogFile, NotALog
from runtally.drivers.imports._table_log import reader_of, table_rows
from runtally.drivers.logs import READERS
from runtally.drivers.tables import column_key
from runtally.journal import BadInput

_SAMPLE_ROWS = 1000
# OpenRouter's has a `usage` too, but in dollars.
_OF_A_DAILY_BILL = {"byokusage", "byokusageinference"}
# The generic reader would take its cut streams for whole calls.
_OF_OUR_EXPORT = {"dispatchid", "dispatchclass", "basis"}
# A row's keys, and whether a format's reader takes it, which finds its time and usage by itself.
_Shown = tuple[Iterable[str], bool]


def usage_log(file: InputFile, hints: ImportOptions, labels: Mapping[str, str]) -> LogFile:
    """`labels` are those whose fields this very file must have, by the label's name."""
    return (_json_log if is_json(file) else _table_log)(file, hints, labels)


def _json_log(file: InputFile, hints: ImportOptions, labels: Mapping[str, str]) -> LogFile:
    formats = set[str]()
    log = partial(JsonLog, file, hints, formats)

    def shown() -> Iterator[tuple[Fields, bool]]:
        each = log()
        return ((Fields(row, hints), bool(each.reader(row))) for row in json_objects(file, each))

    try:
        _check_names(file.path, hints, labels, ((row.values, known) for row, known in shown()))
    except NotALog:
        _refuse_if_broken(file)
        raise
    return LogFile(
        lambda: json_rows(file, log()),
        lambda: _chosen(row for row, known in islice(shown(), 10 * _SAMPLE_ROWS) if not known),
        formats,
    )


def _refuse_if_broken(file: InputFile) -> None:
    """A log that is one document may be cut or broken, and must not pass for another file."""
    for line, text in json_texts(file):
        if 'okens"' in text and text.lstrip().startswith("{"):
            try:
                json_object(BAD_BYTE.sub("?", text))
            except ValueError as error:
                raise BadInput(
                    f"{file.path}, line {line}: It counts tokens, but {error}.",
                    code="unknown_columns",
                ) from None


def _table_log(file: InputFile, hints: ImportOptions, labels: Mapping[str, str]) -> LogFile:
    path = file.path
    if not (table := tables.open_table(file, partial(_is_header, hints), hints.spelling)):
        raise _not_a_log(path)
    if "num_model_requests" in table.header:
        raise _a_statement(path)
    reader = reader_of(table.header)
    try:
        _check_names(
            path, hints, labels, [(table.header.places, bool(reader) and not hints.maps_usage)]
        )
    except BadInput as error:
        if near := _near_miss(table.header):
            raise BadInput(f"{path} {near}. {error}", code=error.code) from None
        raise
    return LogFile(
        partial(table_rows, file, table, hints),
        lambda: {} if reader and not hints.maps_usage else _chosen(_readable(table, hints)),
        [reader.name] if reader else [],
    )


def _readable(table: tables.Table, hints: ImportOptions) -> Iterator[Cells]:
    for row in table:
        with suppress(tables.BadRow):
            yield Cells(row, hints)


def _chosen(rows: Iterable[Fields]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for row in islice(filter(Fields.has_usage, rows), _SAMPLE_ROWS):
        keys = {field: key for field in FIELDS if field not in chosen and (key := row.key(field))}
        chosen |= {field: row.spelled(key) for field, key in keys.items()}
    return {field: chosen[field] for field in FIELDS if field in chosen}


def _is_header(hints: ImportOptions, header: tables.Header) -> bool:
    found = layout(tuple(header.places), tuple(hints.names.items()))
    # A title may hold one such word by chance.
    plain = any(found[field] for field in USAGE_FIELDS) and sum(map(bool, found.values())) > 1
    return bool(plain or reader_of(header) or _near_miss(header))


def _near_miss(header: tables.Header) -> str | None:
    for reader in READERS:
        needed = reader.columns.needed if reader.columns else ()
        missing = [name for name in needed if name not in header]
        if len(missing) == 1 and len(needed) > 2:
            return f"looks like {reader.name}, but has no column {missing[0]!r}"
    return None


def _check_names(
    path: Path, hints: ImportOptions, columns: Mapping[str, str], rows: Iterable[_Shown]
) -> None:
    """A wrong name would otherwise make every call unmeasured, and the journal keeps that."""
    labels = {f"label:{name}": column for name, column in columns.items()}
    mapped, seen = {**hints.names, **labels}, set[str]()
    for found, known in rows:
        keys = tuple(found)
        if not (hints.maps_usage or _OF_A_DAILY_BILL.isdisjoint(keys)):
            raise _a_statement(path)
        if not hints.names and _OF_OUR_EXPORT.issubset(keys):
            raise NotALog(
                f"{path} is from `runtally export`. To move calls between journals, use "
                "`runtally merge`, or export them with --format otlp.",
                code="unknown_columns",
            )
        seen.update(f for f, at in layout(keys, tuple(hints.names.items())).items() if at)
        seen.update(label for label, column in labels.items() if column_key(column) in keys)
        seen.update({"usage", "time"} - mapped.keys() if known else ())
        counted = seen & {"usage", "input", "prompt"}
        if counted and seen >= mapped.keys() and ("time" in seen or hints.day):
            return
    # A usage object that is stored as text hides the names inside it.
    hidden = set(TOKEN_FIELDS if "usage" in seen and seen.isdisjoint(TOKEN_FIELDS) else ())
    counted = seen & {"usage", "input", "prompt"}
    for field in mapped.keys() - seen - hidden:
        refusal = BadInput if counted else NotALog
        raise refusal(f"No row of {path} has {mapped[field]!r}. Check --map {field}.")
    if not counted:
        raise _not_a_log(path)
    if not ("time" in seen or hints.day):
        raise BadInput(
            f"The rows of {path} have no time. Name its field, as in --map time=when, or give "
            "their day with --day YYYY-MM-DD.",
            code="unknown_columns",
        )


def _a_statement(path: Path) -> NotALog:
    return NotALog(f"{path} is a provider's statement. Give it to `runtally reconcile`.")


def _not_a_log(path: Path) -> NotALog:
    return NotALog(
        f"{path} has no rows with a time and a usage object or token counts. It must be JSON, "
        "JSONL, CSV or .xlsx; give unusual names with --map, as in --map time=when. For a "
        "provider's bill, use `runtally reconcile`.",
        code="unknown_columns",
    )
