"""Usage logs in JSONL, CSV or .xlsx: a time, a model and the usage on each row."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from runtally.drivers import tables
from runtally.drivers.files import BAD_BYTE, InputFile
from runtally.drivers.imports._counts import api_of, logged_usage
from runtally.drivers.imports._fields import FIELDS, TOKEN_FIELDS, Cells, Fields, layout
from runtally.drivers.imports._json_lines import Times, json_objects, json_rows
from runtally.drivers.imports._rows import (
    Alias,
    ImportOptions,
    LogFile,
    LogRow,
    call,
    digest,
    misreadings,
)
from runtally.drivers.tables import column_key
from runtally.drivers.usage import Json, dig, money, short, storable, text
from runtally.journal import BadInput
from runtally.journal.events import DispatchEnded
from runtally.projections.costs import Dispatch
from runtally.projections.providers import (
    ANYWHERE,
    TIERS,
    engine_named,
    engine_serving,
    engine_speaking,
    terms_of,
    tier_name,
)

_USAGE_FIELDS = ("usage", *TOKEN_FIELDS)
_SAMPLE_ROWS = 1000
_NO_ERROR = (None, False, "", 0, "false", "False", "FALSE", "0")
# A log has many rows, and few models and engines.
_engine_serving, _engine_named = lru_cache(engine_serving), lru_cache(engine_named)
_charge_field = lru_cache(lambda engine: terms_of(engine).charge_field)


def usage_log(file: InputFile, hints: ImportOptions) -> LogFile:
    path = file.path
    if _is_json_lines(file):
        _check_names(path, hints, (Fields(found, hints).values for found in json_objects(file)))
        times = Times(file, hints.spelling.date_order, lambda row: Fields(row, hints).value("time"))
        read = partial(_json_row, hints, times)
        rows = partial(json_rows, file, read, lambda row: _response_id(Fields(row, hints)))
        return LogFile(
            file, None, rows, lambda: _chosen(Fields(f, hints) for f in json_objects(file))
        )
    if not (table := tables.open_table(file, partial(_is_header, hints), hints.spelling)):
        raise _not_a_log(path)
    if "num_model_requests" in table.header:
        raise BadInput(f"{path} is a provider's statement. Give it to `runtally reconcile`.")
    _check_names(path, hints, [table.header.places])
    rows = partial(_table_rows, file, table, hints)
    return LogFile(file, None, rows, lambda: _chosen(_readable(table, hints)))


def _readable(table: tables.Table, hints: ImportOptions) -> Iterator[Cells]:
    for row in table:
        with suppress(tables.BadRow):
            yield Cells(row, hints)


def _chosen(rows: Iterable[Fields]) -> dict[str, str]:
    calls = (row for row in rows if any(map(row.key, _USAGE_FIELDS)))
    chosen: dict[str, str] = {}
    for row in islice(calls, _SAMPLE_ROWS):
        keys = {field: key for field in FIELDS if field not in chosen and (key := row.key(field))}
        chosen |= {field: row.spelled(key) for field, key in keys.items()}
    return {field: chosen[field] for field in FIELDS if field in chosen}


def _is_json_lines(file: InputFile) -> bool:
    first = islice(file.lines(), tables.MAX_TITLE_LINES)
    return not file.start.startswith(tables.ZIP) and any(
        line.lstrip().startswith('{"') for line in first
    )


def _is_header(hints: ImportOptions, header: tables.Header) -> bool:
    found = layout(tuple(header.places), tuple(hints.names.items()))
    # A title may hold one such word by chance.
    return any(found[field] for field in _USAGE_FIELDS) and sum(map(bool, found.values())) > 1


def _check_names(path: Path, hints: ImportOptions, rows: Iterable[Iterable[str]]) -> None:
    """A wrong name would otherwise make every call unmeasured, and the journal keeps that."""
    labels = {f"label:{name}": column for name, column in hints.label_columns.items()}
    mapped, seen = {**hints.names, **labels}, set[str]()
    for keys in map(tuple, rows):
        seen.update(f for f, found in layout(keys, tuple(hints.names.items())).items() if found)
        seen.update(label for label, column in labels.items() if column_key(column) in keys)
        counted = seen & {"usage", "input", "prompt"}
        if counted and seen >= mapped.keys() and ("time" in seen or hints.day):
            return
    # A usage object that is stored as text hides the names inside it.
    hidden = set(TOKEN_FIELDS if "usage" in seen and seen.isdisjoint(TOKEN_FIELDS) else ())
    for field in mapped.keys() - seen - hidden:
        raise BadInput(f"No row of {path} has {mapped[field]!r}. Check --map {field}.")
    if not seen & {"usage", "input", "prompt"}:
        raise _not_a_log(path)
    if not ("time" in seen or hints.day):
        raise BadInput(
            f"The rows of {path} have no time. Name its field, as in --map time=when, or give "
            "their day with --day YYYY-MM-DD.",
            code="unknown_columns",
        )


def _not_a_log(path: Path) -> BadInput:
    return BadInput(
        f"{path} has no rows with a time and a usage object or token counts. It must be JSONL "
        "(one object a line), CSV or .xlsx; give unusual names with --map, as in --map time=when.",
        code="unknown_columns",
    )


def _json_row(hints: ImportOptions, times: Times, row: LogRow, found: Json) -> LogRow:
    fields = Fields(found, hints)
    return row._replace(call=_call(fields, lambda key: times.read(fields.values[key])))


def _table_rows(file: InputFile, table: tables.Table, hints: ImportOptions) -> Iterator[LogRow]:
    names, start = table.header.names, file.start.decode(errors="surrogateescape")
    if start.startswith("\ufeff") and BAD_BYTE.search(start):
        names = ["\ufeff" + names[0], *names[1:]]  # Release 0.1 then misread the mark as letters.
    for each in table:
        aliases = () if "".join(names + each.cells).isascii() else _aliases(each, names, hints)
        try:
            cells = Cells(each, hints)
            row = LogRow(each.line, cells.digest(), _call(cells, cells.moment), aliases=aliases)
            row = row._replace(cells=each.cells, ended=each.ended)
        except (tables.BadRow, ValueError, ArithmeticError) as error:
            reason = error.reason if isinstance(error, tables.BadRow) else str(error)
            content = digest(repr(each.cells).encode())
            row = LogRow(each.line, content, problem=reason, aliases=aliases)
        yield row


def _aliases(row: tables.Row, names: list[str], hints: ImportOptions) -> Iterator[Alias]:
    for texts in misreadings(names + row.cells):
        table = replace(row.table, header=tables.Header(texts[: len(names)]))
        with suppress(BadInput, ValueError, ArithmeticError):
            cells = Cells(tables.Row(table, tables.RawLine(row.line, texts[len(names) :])), hints)
            yield cells.digest(), _response_id(cells)


def _response_id(fields: Fields) -> str | None:
    """A bare number is not one: it counts the log's rows, and starts again with the program."""
    found = fields.text("id")
    return None if (found or "").isdecimal() else short(found)


def _call(fields: Fields, moment_in: Callable[[str], datetime]) -> Dispatch | None:
    hints, raw = fields.hints, fields.usage()
    model = short(fields.text("model") or hints.model)
    engine = hints.engine or _engine(fields, model, raw)
    reading = logged_usage(fields, raw, model, engine)
    usage, counted = reading.usage, reading.usage or fields.layout["usage"]
    if tables.is_total(model) or not (fields.text("model") or counted):
        return None
    if not (at := moment_in(key) if (key := fields.key("time")) else hints.noon):
        raise ValueError("it has no time")
    status = str(fields.value("status"))
    refused = len(status) == 3 and status.isdecimal() and status >= "400"
    tier = reading.tier or text(raw, "service_tier") or fields.text("tier")
    # Under these names a log may mean anything, such as a customer's tier.
    for word in map(fields.values.get, ("speed", "tier")):
        if isinstance(word, str) and word.lower() in TIERS and tier_name(tier) == "standard":
            tier = word
    region = reading.region or text(fields.values, "inferencegeo")
    stated = money(dig(raw, "cost")) if reading.reported_usd is None else reading.reported_usd
    ended = DispatchEnded(
        dispatch_id="",
        outcome="error" if refused or fields.value("error") not in _NO_ERROR else "completed",
        status=int(status) if refused else None,
        usage=usage,
        usage_final=bool(usage),
        raw_usage=storable(raw),
        response_id=_response_id(fields),
        tier=short(tier),
        region=None if region in ANYWHERE else short(region),
        reported_usd=stated if raw and _charge_field(engine) in raw else None,
        upstream_usd=reading.upstream_usd,
        stop_reason=short(fields.text("stop_reason")),
    )
    billing, stage = fields.text("billing"), fields.text("stage")
    return call(
        at,
        ended,
        hints,
        model=model,
        engine=engine,
        billing=billing,
        stage=stage,
        labels=fields.labels(),
    )


def _engine(fields: Fields, model: str | None, raw: Json | None) -> str | None:
    # OpenRouter's responses name the provider behind it, which is not the one that bills.
    named, usage = fields.text("engine"), raw or {}
    routed = (fields.text("id") or "").startswith("gen-") or usage.keys() & {
        "is_byok",
        "cost_details",
    }
    if "/" in (model or "") and (routed or ("cost" in usage and not named)):
        return "openrouter"
    if named:
        return _engine_named(named)
    api = api_of(raw)
    # Many providers answer in OpenAI's shape.
    copied = api in ("chat_completions", "responses") and model
    return _engine_serving(model) or (None if copied else engine_speaking(api))
