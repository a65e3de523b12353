"""A log that is a table. Its header shows whose reader takes the rows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from runtally.drivers import tables
from runtally.drivers.files import BAD_BYTE, InputFile
from runtally.drivers.imports._fields import Cells
from runtally.drivers.imports._formats import Formats
from runtally.drivers.imports._generic import generic_call, response_id_in
from runtally.drivers.imports._json_rows import json_object
from runtally.drivers.imports._rows import Alias, ImportOptions, LogRow, digest, misreadings
from runtally.drivers.logs import READERS, Columns, Reader
from runtally.drivers.tables import column_key
from runtally.drivers.usage import Json
from runtally.journal import BadInput


def reader_of(header: tables.Header) -> type[Reader] | None:
    fitting = (r for r in READERS if r.columns and all(name in header for name in r.columns.needed))
    return next(fitting, None)


def table_rows(file: InputFile, table: tables.Table, hints: ImportOptions) -> Iterator[LogRow]:
    names, start = table.header.names, file.start.decode(errors="surrogateescape")
    if start.startswith("\ufeff") and BAD_BYTE.search(start):
        names = ["\ufeff" + names[0], *names[1:]]  # Release 0.1 then misread the mark as letters.
    reader = None if hints.maps_usage else reader_of(table.header)
    formats, line = Formats(hints, lambda time: datetime.fromisoformat(str(time)), table=True), 0
    for each in table:
        line, plain = each.line, "".join(names + each.cells).isascii()
        aliases = () if plain else _misread(each, names, hints)
        try:
            if reader and reader.columns:
                found = _as_json(each, reader.columns, hints.names.get("time", reader.time_field))
                old = partial(_generic_names, each, names, formats.earlier_flags(reader))
                rows = formats.read(reader, line, found, old)
            else:
                cells = Cells(each, hints)
                content, (call, doubt) = cells.digest(), generic_call(cells, cells.moment)
                rows = [LogRow(line, content, call, aliases=aliases, doubt=doubt)]
            yield from (row._replace(cells=each.cells, ended=each.ended) for row in rows)
        except (tables.BadRow, ValueError, ArithmeticError) as error:
            reason = error.reason if isinstance(error, tables.BadRow) else str(error)
            yield LogRow(line, digest(repr(each.cells).encode()), problem=reason, aliases=aliases)
    yield from formats.finish(line)


def _as_json(row: tables.Row, columns: Columns, time: str) -> Json:
    """The row as the program's own JSON would have it, however a spreadsheet has spelled it."""
    usual = {column_key(name): name for names in columns for name in names}
    found: Json = {}
    for name in filter(column_key, row.table.header.names):
        name = usual.get(column_key(name), name)
        if name in columns.counts:
            found[name] = row.count(name)
        elif column_key(name) == column_key(time):
            found[name] = (moment := row.moment(name)) and moment.isoformat()
        elif not (cell := row.text(name)):
            found[name] = None
        elif name in columns.amounts and any(map(str.isdigit, cell)):  # and not "Included"
            found[name] = row.money(name)
        else:
            found[name] = _unquoted(cell)
    return found


def _unquoted(cell: str) -> object:
    with suppress(ValueError):
        if cell.startswith(("{", "[")):
            return json_object(f'{{"": {cell}}}')[""]
    return cell


def _generic_names(
    row: tables.Row, names: list[str], flags: Iterable[ImportOptions]
) -> Iterator[Alias]:
    for hints in flags:
        yield from _named(row, hints)
        yield from _misread(row, names, hints)


def _misread(row: tables.Row, names: list[str], hints: ImportOptions) -> Iterator[Alias]:
    for texts in misreadings(names + row.cells):
        table = replace(row.table, header=tables.Header(texts[: len(names)]))
        yield from _named(tables.Row(table, tables.RawLine(row.line, texts[len(names) :])), hints)


def _named(row: tables.Row, hints: ImportOptions) -> Iterator[Alias]:
    with suppress(BadInput, ValueError, ArithmeticError):
        cells = Cells(row, hints)
        yield cells.digest(), response_id_in(cells)
