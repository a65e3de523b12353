"""The formats of `export`, each written as its rows come."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Context, Decimal
from functools import partial
from io import TextIOWrapper
from itertools import islice
from typing import IO, Any, NamedTuple, get_args, get_type_hints

from msgspec.structs import asdict, astuple

from runtally.drivers.system import extra
from runtally.projections.costs import Exported, ExportRow, export_row
from runtally.projections.focus import COLUMNS, focus_rows
from runtally.projections.otlp import trace_request
from runtally.tools.output import decimal_text, inert

_ROWS_PER_GROUP = 20_000
_SPANS_PER_LINE = 512  # the batch that OpenTelemetry's own exporters send
_DIGITS, _PLACES = 38, 24


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """For spreadsheets: figures stay figures, and text stays text."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return decimal_text(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        value = inert(value)
        # A spreadsheet would run these as formulas.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return value


def write_csv_rows(file: IO[bytes], rows: Iterable[ExportRow]) -> None:
    text = TextIOWrapper(file, "utf-8", newline="")
    write_csv(text, ExportRow.__struct_fields__, map(astuple, rows))
    text.detach()


def write_jsonl_rows(file: IO[bytes], rows: Iterable[ExportRow]) -> None:
    def plain(value: Decimal | datetime) -> str:
        return decimal_text(value) if isinstance(value, Decimal) else value.isoformat()

    file.writelines(json.dumps(row.for_json(), default=plain).encode() + b"\n" for row in rows)


def write_parquet_rows(file: IO[bytes], rows: Iterable[ExportRow]) -> None:
    arrow: Any = extra("pyarrow", "parquet", "Parquet")
    parquet: Any = extra("pyarrow.parquet", "parquet", "Parquet")
    kinds = {
        str: arrow.string(),
        int: arrow.int64(),
        bool: arrow.bool_(),
        datetime: arrow.timestamp("us", "UTC"),
        Decimal: arrow.decimal128(_DIGITS, _PLACES),
    }
    hints = (get_type_hints(ExportRow) | {"basis": str}).items()
    schema = arrow.schema((name, kinds[(get_args(hint) or [hint])[0]]) for name, hint in hints)
    records = ({name: _fitted(value) for name, value in asdict(row).items()} for row in rows)
    with parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(records, _ROWS_PER_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def _fitted(value: object) -> object:
    if isinstance(value, Decimal):
        return value.quantize(Decimal(1).scaleb(-_PLACES), context=Context(_DIGITS))
    return value


def write_focus_rows(file: IO[bytes], rows: Iterable[Sequence[object]]) -> None:
    text = TextIOWrapper(file, "utf-8", newline="")
    write_csv(text, COLUMNS, (list(map(_with_point, row)) for row in rows))
    text.detach()


def _with_point(value: object) -> object:
    """A FinOps tool takes a column of whole numbers for integers, which FOCUS does not allow."""
    return f"{value:.1f}" if isinstance(value, Decimal) and value == int(value) else value


def write_otlp(file: IO[bytes], dispatches: Iterable[Exported]) -> None:
    rest = iter(dispatches)
    while batch := list(islice(rest, _SPANS_PER_LINE)):
        file.write(json.dumps(trace_request(batch), separators=(",", ":")).encode() + b"\n")


class Format(NamedTuple):
    rows: Callable[[Iterable[Exported]], Iterable[Any]]
    write: Callable[[IO[bytes], Iterable[Any]], None]


_flat = partial(map, export_row)
FORMATS = {
    "csv": Format(_flat, write_csv_rows),
    "jsonl": Format(_flat, write_jsonl_rows),
    "parquet": Format(_flat, write_parquet_rows),
    "focus": Format(focus_rows, write_focus_rows),
    "otlp": Format(iter, write_otlp),
}
