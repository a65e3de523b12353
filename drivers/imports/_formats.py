"""Making rows of the calls that the formats' readers find in one file."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from runtally.drivers.imports._fields import Fields
from runtally.drivers.imports._json_rows import json_digest
from runtally.drivers.imports._labels import fitted_labels
from runtally.drivers.imports._logged_cost import with_cost_checked
from runtally.drivers.imports._rows import Alias, ImportOptions, LogRow, call, unless_blank
from runtally.drivers.imports._span_tree import SpanTree
from runtally.drivers.logs import Link, Logged, Reader
from runtally.drivers.tables import column_key
from runtally.drivers.usage import UNKNOWN_FIELD, Json, short, storable
from runtally.journal import BadInput
from runtally.journal.events import DispatchEnded, Usage
from runtally.projections.costs import Dispatch
from runtally.projections.providers import ANYWHERE, engine_named, terms_of

_engine_named = lru_cache(engine_named)


class _Held(NamedTuple):
    reader: type[Reader]
    line: int
    logged: Logged
    found: Json
    repeats: int = 0


class Formats:
    """A `table` may be saved with other spellings, so its calls are known by what they say."""

    def __init__(
        self, hints: ImportOptions, moment: Callable[[object], datetime], *, table: bool = False
    ) -> None:
        self._hints, self._moment, self._table = hints, moment, table
        self._readers: dict[type[Reader], Reader] = {}
        self._tree, self._with_rates, self._timed = SpanTree(), list[LogRow](), False
        self._held: _Held | None = None

    def glance(self, found: Json) -> bool:
        """Shows the readers a row that none claims. False if no row has shown a format."""
        for reader in self._readers.values():
            reader.glance(found)
        return bool(self._readers)

    def earlier_flags(self, reader: type[Reader]) -> list[ImportOptions]:
        """Those with which the generic reader may have imported this format's rows."""
        maps = (*reader.old_maps, self._hints.names) if self._hints.names else reader.old_maps
        return [ImportOptions(names) for names in maps]

    def read(
        self, reader: type[Reader], line: int, found: Json, aliases: Callable[[], Iterable[Alias]]
    ) -> list[LogRow]:
        """Some calls are held back for `finish`. ValueError says why the row cannot be read."""
        if reader not in self._readers:
            self._readers[reader] = reader()
        try:
            said = list(self._readers[reader].read(found))
        except ValueError as error:
            raise ValueError(f"it looks like {reader.name}, but {error}") from None
        except (TypeError, KeyError, AttributeError):
            raise ValueError(f"it looks like {reader.name}, but is not laid out so") from None
        rows = [] if any(isinstance(each, Logged) for each in said) else [LogRow(line)]
        for each in said:
            if isinstance(each, Link):
                self._tree.add(each)
                continue
            if reader.snapshots:
                rows += self._hold(_Held(reader, line, each, found))
                continue
            row = self._row(reader, line, each, found)
            if len(said) == 1 and (reader.old_maps or self._hints.names):
                row = row._replace(aliases=aliases())
            if each.link:
                self._tree.add(each.link, row._replace(aliases=tuple(row.aliases)))
            else:
                # A recorded rate holds for all later calls, so those that had none go first.
                (self._with_rates if row.exported and row.exported.rates else rows).append(row)
        return rows

    def finish(self, line: int) -> Iterator[LogRow]:
        if self._held:
            yield from self._release(self._held)
        for kind, reader in self._readers.items():
            for each in reader.finish():
                yield from self._release(_Held(kind, line, each, {}))
        yield from self._tree.rows()
        yield from self._with_rates

    def _hold(self, new: _Held) -> list[LogRow]:
        """Of a call's rows in turn only the last is taken, which spares the journal corrections."""
        held = self._held
        if held and (new.logged.repeat or _goes_on(held.logged, new.logged)):
            new.logged.time = held.logged.time or new.logged.time
            self._held = (held if new.logged.repeat else new)._replace(repeats=held.repeats + 1)
            return []
        self._held = new
        return self._release(held) if held else []

    def _release(self, held: _Held) -> list[LogRow]:
        reader, line, logged, found, repeats = held
        try:
            return [self._row(reader, line, logged, found), *[LogRow(line, repeat=True)] * repeats]
        except ValueError as error:
            return [LogRow(line, json_digest(logged.key or found), problem=str(error))]

    def _row(self, reader: type[Reader], line: int, logged: Logged, found: Json) -> LogRow:
        if exported := logged.exported:
            labels = fitted_labels(exported.started.labels or {}, self._hints.labels)
            started = replace(exported.started, labels=labels or None)
            whole = Dispatch(started, exported.ended)
            return LogRow(line, json_digest(logged.key), whole, exported=exported)
        made, doubt = with_cost_checked(self._call(reader, logged, found), logged.cost, self._hints)
        key = found if logged.key is None else logged.key
        return LogRow(
            line,
            json_digest(_essence(made, logged) if self._table else key),
            made,
            session=logged.session,
            parts=[self._row(reader, line, part, found) for part in logged.parts],
            doubt=doubt,
            by_format=True,
        )

    def _call(self, reader: type[Reader], logged: Logged, found: Json) -> Dispatch:
        hints, reading = self._hints, logged.reading
        # Agents' rows are long, and hold no field of the user's own unless a flag says so.
        fields = Fields(
            found if reader.old_maps or hints.names or hints.label_columns else {}, hints
        )
        mapped = {field: fields.text(field) for field in hints.names}
        time = fields.value("time") if "time" in mapped else logged.time
        model = short(mapped.get("model") or reading.model or hints.model)
        named = mapped.get("engine") or logged.engine
        engine = hints.engine or (named and _engine_named(named))
        usage = tuple(
            _line(each, model, mapped.get("model"), hints.ignored) for each in reading.usage
        )
        usage = unless_blank(usage, reading.reported_usd)
        ended = DispatchEnded(
            dispatch_id="",
            outcome="error" if logged.failed else "completed",
            status=logged.status,
            usage=usage,
            usage_final=bool(usage) and logged.final,
            raw_usage=storable(reading.raw_usage),
            response_id=short(mapped.get("id") or reading.response_id),
            tier=short(mapped.get("tier") or reading.tier),
            region=None if reading.region in ANYWHERE else short(reading.region),
            reported_usd=reading.reported_usd if engine and terms_of(engine).charge_field else None,
            upstream_usd=reading.upstream_usd,
            stop_reason=short(reading.stop_reason),
        )
        return call(
            self._time(reader, time),
            ended,
            hints,
            model=model,
            engine=engine,
            billing=fields.text("billing") or logged.billing,
            stage=fields.text("stage"),
            labels=fitted_labels(logged.labels, fields.labels()),
        )

    def _time(self, reader: type[Reader], time: object) -> datetime:
        if time is not None:
            self._timed = True
            return self._moment(time)
        if noon := self._hints.noon:
            return noon
        lacks = f"looks like {reader.name}, but has no {reader.time_field}"
        if self._timed:
            raise ValueError(f"it {lacks}")
        raise BadInput(
            f"It {lacks}. Give the day of its calls with --day YYYY-MM-DD.", code="unknown_columns"
        )


def _line(usage: Usage, model: str | None, mapped: str | None, ignored: tuple[str, ...]) -> Usage:
    if mapped or not usage.model:
        usage = replace(usage, model=model)
    if not ignored:
        return usage
    return replace(usage, caveats=tuple(c for c in usage.caveats if not _is_ignored(c, ignored)))


def _is_ignored(caveat: str, ignored: tuple[str, ...]) -> bool:
    kind, _, names = caveat.partition(": ")
    return kind == UNKNOWN_FIELD and all(column_key(n).endswith(ignored) for n in names.split(","))


def _goes_on(earlier: Logged, later: Logged) -> bool:
    a, b = earlier.reading, later.reading
    if not a.response_id or a.response_id != b.response_id or len(a.usage) * len(b.usage) != 1:
        return False
    [old], [new] = a.usage, b.usage
    return not earlier.final and old.output <= new.output and replace(old, output=new.output) == new


def _essence(made: Dispatch, logged: Logged) -> object:
    counts = [(u.input, u.cache_read, u.cache_write, u.output) for u in logged.reading.usage]
    said = logged.reading.model, logged.reading.response_id, logged.labels.get("user")
    return made.at.replace(microsecond=0), said, counts
