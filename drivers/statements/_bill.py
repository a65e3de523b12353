"""Several exports as one bill, refused if together they would count too much or too little."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import localcontext
from itertools import combinations, islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from runtally.drivers.files import InputFile, open_input
from runtally.drivers.statements._export import (
    OWNERS,
    Reading,
    Selection,
    StatementFile,
    folded,
    read_export,
)
from runtally.drivers.statements._formats import IDLE
from runtally.journal import BadInput
from runtally.journal.events import Coverage, Filter, Statement
from runtally.projections.audit import DIGITS, Bill
from runtally.projections.costs import DAY
from runtally.projections.wallet import WalletStatement
from runtally.projections.wording import counted

_MOST_ALIASES, _MOST_OTHERS = 100, 1000
_AS_WRITTEN = Reading()


def read_statements(
    paths: Sequence[Path], selection: Selection, reading: Reading = _AS_WRITTEN
) -> Bill | WalletStatement:
    """Providers' exports as one bill, or else a host's statement of a wallet."""
    exports = []
    for path in paths:
        with open_input(path) as file, localcontext(prec=DIGITS):
            if wallet := _wallet(file, paths):
                return wallet
            exports.append(read_export(file, selection, reading))
    return _bill(exports, selection)


def _wallet(file: InputFile, paths: Sequence[Path]) -> WalletStatement | None:
    text = file.json_text or ""
    if not (text.lstrip().startswith("{") and '"runtally-wallet' in text):
        return None
    if len(paths) > 1:
        raise BadInput("A wallet's statement is reconciled by itself. Give one file.")
    try:
        return msgspec.json.decode(text, type=WalletStatement)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{file.path} is not a whole wallet statement ({error}). "
            "Save it again from `runtally hosted wallet --json`."
        ) from error


def _bill(exports: Sequence[StatementFile], selection: Selection) -> Bill:
    for export in exports:
        _name_idle(export, exports)
    for export in exports:
        _check_pages(export, exports)
    for a, b in combinations(exports, 2):
        _check_overlap(a, b, selection)
    for owner, wanted in selection.owners.items():
        _check_filter(owner, wanted, exports)
    bill = Bill(
        tuple(_statement(export, exports, selection) for export in exports),
        tuple(line for export in exports for line in export.lines),
        tuple(_filter(f, v, exports) for f, wanted in selection.owners.items() for v in wanted),
    )
    if not bill.covers:
        first, last = min(e.start for e in exports).date(), max(e.last_day for e in exports)
        raise BadInput(
            f"No row is in the days and filters asked for; the statements run from {first} "
            f"to {last}. Change --from, --to or the filters."
        )
    return replace(bill, statements=tuple(_whole_period(bill.statements, selection)))


def _filter(owner: str, name: str, exports: Sequence[StatementFile]) -> Filter:
    names = {alias for export in exports for alias in export.aliases[owner, name.casefold()]}
    aliases = (alias for alias in sorted(names) if alias.casefold() != name.casefold())
    others = {other for export in exports for other in export.names[owner]} - names
    return Filter(
        field=owner,
        value=name,
        aliases=tuple(islice(aliases, _MOST_ALIASES)),
        others=tuple(sorted(others)) if len(others) <= _MOST_OTHERS else (),
    )


def _whole_period(statements: Sequence[Statement], selection: Selection) -> list[Statement]:
    """A day that was asked for, and that a provider's statements leave out, was billed nothing."""
    found = list(statements)
    if (selection.first_day, selection.last_day) == (date.min, date.max):
        return found
    for provider in sorted({cover.provider for each in statements for cover in each.covers}):
        covers = [
            (n, c) for n, s in enumerate(statements) for c in s.covers if c.provider == provider
        ]
        place, model = max(covers, key=lambda pair: pair[1].money)
        for first, last in _uncovered([cover for _, cover in covers], selection):
            days = f"on {first}" if first == last else f"from {first} to {last}"
            warning = f"No statement has a row for {provider} {days}, so that counts as not billed."
            found[place] = replace(
                found[place],
                covers=(*found[place].covers, replace(model, first_day=first, last_day=last)),
                warnings=(*found[place].warnings, warning),
            )
    return found


def _uncovered(covers: Sequence[Coverage], selection: Selection) -> Iterator[tuple[date, date]]:
    spans = sorted((cover.first_day, cover.last_day) for cover in covers)
    day = spans[0][0] if selection.first_day == date.min else selection.first_day
    for first, last in spans:
        if day < first:
            yield day, first - DAY
        day = max(day, last + DAY)
    if day <= selection.last_day < date.max:
        yield day, selection.last_day


def _name_idle(export: StatementFile, exports: Sequence[StatementFile]) -> None:
    """A page of idle days is of the same kind as the page beside it."""
    for other in exports:
        beside = other.end == export.start or other.start == export.end
        alike = other.format not in IDLE and other.format.start == export.format.start
        if export.format in IDLE and beside and alike:
            export.format = other.format


def _check_pages(export: StatementFile, exports: Sequence[StatementFile]) -> None:
    starts = {
        start
        for other in exports
        if other.format == export.format or {other.format, export.format} & {*IDLE}
        if not _of_other_things(export, other)
        for start in other.starts
    }
    if missing := export.continues_at - starts:
        raise BadInput(
            f"{export.path} says has_more, and the page from {min(missing):%Y-%m-%d} is missing. "
            "Fetch the rest with its next_page, and pass every page.",
            code="has_more",
        )


def _check_overlap(a: StatementFile, b: StatementFile, selection: Selection) -> None:
    """Money and tokens for the same days go together. So do two owners' rows."""
    both_money = a.format.places is not None and b.format.places is not None
    if not (a.providers & b.providers and (both_money or (a.format.counted and b.format.counted))):
        return
    if _of_other_things(a, b) or all(_of_other_clouds(a, b, p) for p in a.providers & b.providers):
        return
    first = max(a.start.date(), b.start.date(), selection.first_day)
    last = min(a.last_day, b.last_day, selection.last_day)
    if a.format.by_request and b.format.by_request:
        overlap = bool({x.request_id for x in a.lines} & {x.request_id for x in b.lines})
    elif a.format.identity and b.format.identity:
        overlap = not a.identities.isdisjoint(b.identities)
    else:
        apart = a.format.name == b.format.name and any(
            a.names[owner]
            and b.names[owner]
            and not folded(a.names[owner]) & folded(b.names[owner])
            for owner in OWNERS.keys() - a.unnamed - b.unnamed
        )
        overlap = a.start < b.end and b.start < a.end and first <= last and not apart
    if overlap:
        days = f"on {first}" if first == last else f"from {first} to {last}"
        raise BadInput(
            f"{a.path} and {b.path} overlap {days}, which would be counted twice. "
            "Pass one of them, or export days that do not overlap.",
            code="overlap",
        )


def _of_other_things(a: StatementFile, b: StatementFile) -> bool:
    return bool(a.subjects and b.subjects) and a.subjects.isdisjoint(b.subjects)


def _of_other_clouds(a: StatementFile, b: StatementFile, provider: str) -> bool:
    ours, theirs = a.clouds[provider], b.clouds[provider]
    return None not in ours | theirs and ours.isdisjoint(theirs)


def _check_filter(owner: str, wanted: Sequence[str], exports: Sequence[StatementFile]) -> None:
    names = {name for export in exports for name in export.names[owner]}
    for export in exports:
        if wanted and owner in export.unnamed and not export.names[owner]:
            raise BadInput(
                f"{export.path} names no {owner}, so --{owner} cannot choose among its rows. "
                f"Export it grouped by {owner}, or leave the flag out."
            )
    if owner == "workspace" and any(owner in export.unnamed for export in exports):
        names.add("Default")
    for name in wanted:
        if names and name.casefold() not in folded(names):
            known = ", ".join(sorted(names)[:10]) + (", ..." if len(names) > 10 else "")
            raise BadInput(f"No row has the {owner} that --{owner} gives. The rows have: {known}.")


def _statement(
    export: StatementFile, exports: Sequence[StatementFile], selection: Selection
) -> Statement:
    form = export.format
    first = max(export.start.date(), selection.first_day)
    last = min(export.last_day, selection.last_day)
    clouds = {p: sorted(filter(None, its)) for p, its in export.clouds.items() if None not in its}
    covers = tuple(
        Coverage(
            provider=provider,
            first_day=first,
            last_day=last,
            money=form.places is not None,
            counted=form.counted,
            by_request=form.by_request,
            clouds=tuple(clouds.get(provider, ())),
        )
        for provider in sorted(export.providers)
        if first <= last
    )
    warnings = (
        [*_warnings(export, covers[0]), *_uncounted(export, exports, selection)] if covers else []
    )
    return Statement(
        name=export.path.name,
        format=form.name,
        sha256=export.sha256,
        covers=covers,
        warnings=tuple(warnings),
        excluded_usd=export.excluded_usd or None,
        fx=export.fx or None,
    )


def _warnings(export: StatementFile, cover: Coverage) -> Iterator[str]:
    name = export.path.name
    saved = datetime.fromtimestamp(export.path.stat().st_mtime, UTC)
    if (day := min(saved, datetime.now(UTC)).date()) <= cover.last_day:
        day = max(day, cover.first_day)
        yield f"{day} had not ended (UTC) when {name} was saved, so more may be billed."
    if export.format.provider:
        for edge in (export.start, export.end):
            if edge.time() != time() and cover.first_day <= edge.date() <= cover.last_day:
                yield f"{name} covers only part of {edge.date()}, up to or from {edge:%H:%M} UTC."
    if lines := export.repeated_lines:
        yield (
            f"{name} has {counted(len(lines), 'row')} that it also has earlier, the first on line "
            f"{lines[0]}. Each counts, so remove any that were pasted in twice."
        )
    yield from (f"{name} {note}" for note in export.format.notes)
    if len(export.days) > 1 and {day.day for day in export.days} == {1}:
        yield f"{name} seems to have a row for each month. Export it by day, to compare the days."
    if export.has_long_rows:
        yield f"{name} has rows that run past a UTC day; each counts on the day that it starts."


def _uncounted(
    export: StatementFile, exports: Sequence[StatementFile], selection: Selection
) -> Iterator[str]:
    """Money for more keys than the tokens beside it would pass for a different rate."""
    with_tokens = [e for e in exports if e.format.counted and e.providers & export.providers]
    for owner in OWNERS:
        named = folded({name for other in with_tokens for name in other.names[owner]})
        billed = folded(selection.owners.get(owner) or export.names[owner])
        if export.format.places is not None and named and named < billed:
            yield (
                f"{export.path.name} bills the {owner} {min(billed - named)}, and "
                f"{with_tokens[0].path.name} has no tokens for it, so its charges may pass for "
                f"another rate. Export both alike, or pass --{owner}."
            )
