"""Closing a period, and working it out again later from what the close recorded."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from runtally.drivers.audit._passes import StreamPass, closed_result, has_late_events, passes
from runtally.drivers.audit._reconcile import reconciled
from runtally.drivers.audit._sealing import append_attested, keep_statements
from runtally.drivers.proof import Attester, seals
from runtally.drivers.reading import Source, archived_words, archives, sources
from runtally.journal import CLOSES, EXPLANATIONS, IMPORT_LOCK, BadInput, DamagedJournal, Journal
from runtally.journal.events import ListedRate, PeriodClosed, Rate, StreamHead
from runtally.projections import audit
from runtally.projections.costs import (
    DAY,
    RULES,
    Catalogue,
    Rates,
    Rules,
    Tally,
    merge_tallies,
    no_catalogue,
)

_PUT_BACK = "or put that pack's journal/runs back into this journal."


class StoredClose(NamedTuple):
    name: str
    closed: PeriodClosed
    inputs: audit.CloseInputs


def closes(journal: Journal, only: str | None = None) -> Iterator[StoredClose]:
    """One at a time, since a bill that lists requests makes a large one."""
    for name in (CLOSES.id_of(source.stream) for source in sources(journal, CLOSES)):
        if only in (None, name):
            # Read whole, so that damage past the seal is refused too.
            record = audit.sealed(list(journal.read(CLOSES.stream(name))))
            if record and isinstance(record.event, PeriodClosed):
                yield StoredClose(name, record.event, audit.inputs_of(record.parts))


def stored_close(journal: Journal, name: str) -> StoredClose:
    if found := next(closes(journal, name), None):
        return found
    names = ", ".join(each.name for each in closes(journal)) or "none yet"
    raise BadInput(f"There is no close {name!r}. This journal has {names}.", code="no_close")


def close_period(
    journal: Journal,
    bill: audit.Bill,
    catalogue: Catalogue,
    own_rates: Sequence[Rate] = (),
    *,
    name: str | None = None,
    author: str | None = None,
    on_wait: Callable[[], object] | None = None,
    attester: Attester | None = None,
    statements: Sequence[Path] = (),
) -> audit.Close:
    """`statements` are the bill's files, of which the journal keeps a copy."""
    name = name or _period_name(
        min(cover.first_day for cover in bill.covers), max(cover.last_day for cover in bill.covers)
    )
    _audited(journal)  # It refuses a journal that is not there, which the lock would create.
    with journal.lock(IMPORT_LOCK, on_wait=on_wait):
        if gone := archived_for(journal, bill):
            message = f"{gone[0]} Nothing was closed. Choose other days, {_PUT_BACK}"
            raise BadInput(message, code="archived")
        read = passes(_audited(journal), bill.scope(), Rates(catalogue, own_rates))
    inputs = _inputs(bill, read, catalogue, own_rates)
    with journal.writer(CLOSES.stream(name)) as stream:
        events = list(journal.read(CLOSES.stream(name)))
        if audit.sealed(events):
            raise BadInput(
                f"{name} is closed already. See it with `runtally close --show {name}`, "
                "or close it again under another --name.",
                code="already_closed",
            )
        parts = stream.extend(audit.parts_of(inputs), expected_seq=events[-1].seq)
        stored = audit.inputs_of(parts)
        if (stored.own_rates, stored.listed_rates) != (inputs.own_rates, inputs.listed_rates):
            read = _read_again(journal, stored, catalogue)  # Scrubbing changed a name in a rate.
        if problems := _altered(journal, stored, read):
            raise DamagedJournal(f"{problems[0]} Nothing was closed; run `runtally verify`.")
        result = closed_result(stored.bill, read, stored.rates(catalogue))
        closed = PeriodClosed(
            first_day=result.first_day,
            last_day=result.last_day,
            parts=len(parts),
            result=journal.keep_evidence(msgspec.json.encode(result), "json"),
            figures_sha256=audit.figures_sha256(result),
            billed_usd=result.billed_usd,
            journal_usd=result.journal_usd,
            unexplained_usd=result.unexplained_usd,
            basis=result.basis,
            author=author,
            previous=_not_yet_named(journal),
        )
        keep_statements(journal, bill.statements, statements)
        by = attester or Attester()
        closed = append_attested(journal, CLOSES.stream(name), stream, closed, by)
    return audit.Close(
        name, closed, reproduced=True, problems=[], result=result, late=[], now=None, changed=[]
    )


def reproduce(journal: Journal, name: str, catalogue: Catalogue) -> audit.Close:
    _, closed, inputs = stored_close(journal, name)
    read, rates = _read_again(journal, inputs, catalogue), inputs.rates(catalogue)
    result, problems = closed_result(inputs.bill, read, rates), _altered(journal, inputs, read)
    reproduced = audit.figures_sha256(result) == closed.figures_sha256
    # The calls of the day before or after can decide a line, but seldom do.
    margin = timedelta() if reproduced else DAY
    if not problems and (gone := archived_for(journal, inputs.bill, rates.rules, margin)):
        raise BadInput(
            f"{gone[0]} To work {name} out again, unzip that pack and give its journal folder "
            f"as --journal, {_PUT_BACK}",
            code="archived",
        )
    if not reproduced:
        kept = journal.evidence_path(closed.result)
        problems.append(f"The result below is not the one that was closed, which is in {kept}.")

    now = reconciled(inputs.bill, merge_tallies(part.now or part.tally for part in read), rates)
    added = audit.merge_late([part.late for part in read])
    if now.damaged and not result.damaged:
        problems.append("The journal is damaged past this close, so more may be late.")
    before, after = ({line.key: line.figures for line in view.lines} for view in (result, now))
    changed = [line for line in now.lines if line.figures != before.get(line.key)]
    totals = audit.GapTotals(*(getattr(now, field) for field in audit.GapTotals.__struct_fields__))
    since = totals if added or before != after else None
    return audit.Close(name, closed, reproduced, problems, result, added, since, changed)


def archived_for(
    journal: Journal, bill: audit.Bill, rules: Rules = RULES, margin: timedelta = timedelta()
) -> list[str]:
    """Says which calls that the bill may be about have left the journal."""
    covers = bill.covers
    return list(archived_words(journal, lambda calls: audit.on_bill(calls, covers, rules, margin)))


def refuse_if_archived(journal: Journal, bill: audit.Bill, day: date) -> None:
    """The gaps of such a day are only the calls that have left."""
    covers = [
        msgspec.structs.replace(cover, first_day=day, last_day=day)
        for cover in bill.covers
        if cover.first_day <= day <= cover.last_day
    ]
    for words in archived_words(journal, lambda calls: audit.on_bill(calls, covers, RULES)):
        message = f"{words} So that day's gaps are not known. Choose another day, {_PUT_BACK}"
        raise BadInput(message, code="archived")


def _not_yet_named(journal: Journal) -> tuple[StreamHead, ...]:
    """The last close. There are several after release 0.1, or two closes at the same moment."""
    known = seals(journal, CLOSES)
    closed = (seal.event for seal in known if isinstance(seal.event, PeriodClosed))
    named = {head for event in closed for head in event.previous}
    return tuple(seal.head for seal in known if seal.head not in named)


def closes_with_late_events(
    journal: Journal, tally: Tally, first_day: date, last_day: date
) -> list[str]:
    """Of the closes that share a day with this period. `tally` is the whole journal's."""
    return [
        name
        for name, closed, inputs in closes(journal)
        if closed.first_day <= last_day and first_day <= closed.last_day
        if _has_gained(journal, tally, closed, inputs)
    ]


def _has_gained(
    journal: Journal, tally: Tally, closed: PeriodClosed, inputs: audit.CloseInputs
) -> bool:
    heads = {head.stream: head.seq for head in inputs.heads}
    # A stream that is new since the close matters only if it has something of those days.
    of_the_days = {r.stream for r in tally.rows if closed.first_day <= r.day <= closed.last_day}
    scope, rules = inputs.bill.scope(), inputs.rates(no_catalogue).rules
    return any(
        has_late_events(source, heads.get(source.stream, 0), scope, rules)
        for source in _audited(journal)
        if source.stream in heads
        or source.stream in of_the_days
        or EXPLANATIONS.holds(source.stream)
    )


def _audited(journal: Journal) -> list[Source]:
    return [source for source in sources(journal) if not CLOSES.holds(source.stream)]


def _inputs(
    bill: audit.Bill, read: Sequence[StreamPass], catalogue: Catalogue, own: Sequence[Rate]
) -> audit.CloseInputs:
    books = audit.books_of(merge_tallies(part.tally for part in read), bill.scope())
    if books.left_out["damaged"]:
        raise DamagedJournal(
            "The journal is damaged, so nothing was closed. Run `runtally verify`."
        )
    listed = (
        ListedRate(**key._asdict(), answer=catalogue(key))
        for key in sorted(books.rate_keys, key=str)
    )
    heads = (part.head for part in read if part.head.seq)
    return audit.CloseInputs(bill, tuple(own), tuple(listed), tuple(heads))


def _read_again(
    journal: Journal, inputs: audit.CloseInputs, catalogue: Catalogue
) -> list[StreamPass]:
    up_to = {head.stream: head.seq for head in inputs.heads}
    return passes(_audited(journal), inputs.bill.scope(), inputs.rates(catalogue), up_to)


def _altered(journal: Journal, inputs: audit.CloseInputs, read: Sequence[StreamPass]) -> list[str]:
    intact = {part.head for part in read if not part.tally.left_out["damaged"]}
    left = {each.head.stream: each.head for archive in archives(journal) for each in archive.gone}
    return [
        f"{head.stream} is missing or has been altered since the close."
        for head in inputs.heads
        if head not in intact and not audit.extends(left.get(head.stream), head)
    ]


def _period_name(first: date, last: date) -> str:
    whole_month = first == last.replace(day=1) and (last + DAY).day == 1
    return f"{first:%Y-%m}" if whole_month else f"{first}_{last}"
