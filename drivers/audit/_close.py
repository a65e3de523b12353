"""Closing a period, and working it out again later from what the close recorded."""

from collections.abc import Sequence
from datetime import date

import msgspec

from runtally.drivers.audit._reconcile import fold_streams, reconcile, reconciled
from runtally.drivers.reading import Source, hosts_streams, source_in, sources
from runtally.journal import BadInput, DamagedJournal, Journal
from runtally.journal.events import Event, ListedRate, PeriodClosed, Rate
from runtally.projections.audit import (
    DAY,
    Bill,
    Close,
    CloseInputs,
    GapTotals,
    Late,
    Reconciliation,
    figures_sha256,
    inputs_of,
    late,
    merge_books,
    parts_of,
)
from runtally.projections.costs import Catalogue, Rates


def close_period(
    journal: Journal,
    bill: Bill,
    catalogue: Catalogue,
    own_rates: Sequence[Rate] = (),
    *,
    name: str | None = None,
    author: str | None = None,
) -> Close:
    name = name or _period_name(
        min(cover.first_day for cover in bill.covers), max(cover.last_day for cover in bill.covers)
    )
    basis = _basis(journal, bill, catalogue, own_rates)
    with journal.writer(f"closes/{name}") as stream:
        events = list(journal.read(f"closes/{name}"))
        if _closed_in(events):
            raise BadInput(
                f"{name} is closed already. See it with `runtally close --show {name}`, "
                "or close it again under another --name.",
                code="already_closed",
            )
        parts = stream.extend(parts_of(basis), expected_seq=events[-1].seq)
        # From the events as stored, so that what scrubbing changed is reproduced too.
        result, problems = _work_out(journal, inputs_of(parts), catalogue)
        if problems:
            raise DamagedJournal(f"{problems[0]} Nothing was closed; run `runtally verify`.")
        closed = PeriodClosed(
            first_day=result.first_day,
            last_day=result.last_day,
            parts=len(parts),
            result=journal.keep_evidence(msgspec.json.encode(result), "json"),
            figures_sha256=figures_sha256(result),
            billed_usd=result.billed_usd,
            journal_usd=result.journal_usd,
            unexplained_usd=result.unexplained_usd,
            author=author,
        )
        closed = stream.append(closed, expected_seq=parts[-1].seq)
    return Close(name, closed, True, [], result, [], None, [])


def reproduce(journal: Journal, name: str, catalogue: Catalogue) -> Close:
    known = closes(journal, name)
    if name not in known:
        names = ", ".join(closes(journal)) or "none yet"
        raise BadInput(f"There is no close {name!r}. This journal has {names}.", code="no_close")
    closed = known[name]
    basis = _recorded(journal, name, closed)
    result, problems = _work_out(journal, basis, catalogue)
    reproduced = figures_sha256(result) == closed.figures_sha256
    if not reproduced:
        kept = journal.evidence_path(closed.result)
        problems.append(f"The result below is not the one that was closed, which is in {kept}.")

    added = _late(journal, basis)
    now = reconcile(basis.bill, _audited(journal), basis.rates(catalogue))
    if now.damaged and not result.damaged:
        problems.append("The journal is damaged past this close, so more may be late.")
    before, after = ({line.key: line for line in view.lines} for view in (result, now))
    changed = [line for key, line in after.items() if line != before.get(key)]
    totals = GapTotals(*(getattr(now, field) for field in GapTotals.__struct_fields__))
    since = totals if added or before != after else None
    return Close(name, closed, reproduced, problems, result, added, since, changed)


def closes(journal: Journal, only: str | None = None) -> dict[str, PeriodClosed]:
    names = [source.stream.removeprefix("closes/") for source in sources(journal, "closes")]
    found = ((n, _closed_in(list(journal.read(f"closes/{n}")))) for n in names if only in (None, n))
    return {name: closed for name, closed in found if closed}


def closes_with_late_events(journal: Journal, first_day: date, last_day: date) -> list[str]:
    """Of the closes that share a day with this period."""
    return [
        name
        for name, closed in closes(journal).items()
        if closed.first_day <= last_day and first_day <= closed.last_day
        if _late(journal, _recorded(journal, name, closed))
    ]


def _audited(journal: Journal) -> list[Source]:
    return [source for source in sources(journal) if not source.stream.startswith("closes/")]


def _recorded(journal: Journal, name: str, closed: PeriodClosed) -> CloseInputs:
    events = journal.read(f"closes/{name}")
    return inputs_of(e for e in events if closed.seq - closed.parts <= e.seq < closed.seq)


def _late(journal: Journal, basis: CloseInputs) -> list[Late]:
    heads, covers = {head.stream: head.seq for head in basis.heads}, basis.bill.covers
    hosts = hosts_streams(journal)
    ours = (source for source in _audited(journal) if source.stream not in hosts)
    found = (late(s.stream, s.scan(), heads.get(s.stream, 0), covers) for s in ours)
    return sorted(added for stream in found for added in stream)


def _closed_in(events: Sequence[Event]) -> PeriodClosed | None:
    return next((event for event in events if isinstance(event, PeriodClosed)), None)


def _basis(journal: Journal, bill: Bill, catalogue: Catalogue, own: Sequence[Rate]) -> CloseInputs:
    folded = fold_streams(_audited(journal), bill.covers, Rates(catalogue, own))
    books = merge_books(part.books for part in folded)
    if books.omissions["damaged"]:
        raise DamagedJournal(
            "The journal is damaged, so nothing was closed. Run `runtally verify`."
        )
    listed = (
        ListedRate(**key._asdict(), answer=catalogue(key))
        for key in sorted(books.rate_keys, key=str)
    )
    heads = (part.head for part in folded if part.head.seq)
    return CloseInputs(bill, tuple(own), tuple(listed), tuple(heads))


def _work_out(
    journal: Journal, basis: CloseInputs, catalogue: Catalogue
) -> tuple[Reconciliation, list[str]]:
    """The result from the streams up to their recorded heads, and which of them have changed."""
    up_to = {head.stream: head.seq for head in basis.heads}
    streams = [source for name in up_to if (source := source_in(journal, name)).path.exists()]
    folded = fold_streams(streams, basis.bill.covers, basis.rates(catalogue), up_to)
    intact = {part.head for part in folded if not part.books.omissions["damaged"]}
    problems = [
        f"{head.stream} is missing or has been altered since the close."
        for head in basis.heads
        if head not in intact
    ]
    return reconciled(basis.bill, folded), problems


def _period_name(first: date, last: date) -> str:
    whole_month = first == last.replace(day=1) and (last + DAY).day == 1
    return f"{first:%Y-%m}" if whole_month else f"{first}_{last}"
