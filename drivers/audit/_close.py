"""Closing a period, and working it out again later from what the close recorded."""

from collections.abc import Callable, Sequence
from datetime import date

import msgspec

from runtally.drivers.audit._reconcile import FoldedStream, fold_streams, reconciled
from runtally.drivers.reading import Source, source_in, sources
from runtally.journal import CLOSES, IMPORT_LOCK, BadInput, DamagedJournal, Journal
from runtally.journal.events import Event, ListedRate, PeriodClosed, Rate
from runtally.projections import audit
from runtally.projections.costs import Catalogue, Rates, no_catalogue


def close_period(
    journal: Journal,
    bill: audit.Bill,
    catalogue: Catalogue,
    own_rates: Sequence[Rate] = (),
    *,
    name: str | None = None,
    author: str | None = None,
    on_wait: Callable[[], object] | None = None,
) -> audit.Close:
    name = name or _period_name(
        min(cover.first_day for cover in bill.covers), max(cover.last_day for cover in bill.covers)
    )
    _audited(journal)  # It refuses a journal that is not there, which the lock would create.
    with journal.lock(IMPORT_LOCK, on_wait=on_wait):
        inputs = _gather_inputs(journal, bill, catalogue, own_rates)
    with journal.writer(CLOSES.stream(name)) as stream:
        events = list(journal.read(CLOSES.stream(name)))
        if _closed_in(events):
            raise BadInput(
                f"{name} is closed already. See it with `runtally close --show {name}`, "
                "or close it again under another --name.",
                code="already_closed",
            )
        parts = stream.extend(audit.parts_of(inputs), expected_seq=events[-1].seq)
        # A second pass, from the inputs as stored: scrubbing may have changed a name in them.
        result, problems = _work_out(journal, audit.inputs_of(parts), catalogue)
        if problems:
            raise DamagedJournal(f"{problems[0]} Nothing was closed; run `runtally verify`.")
        closed = PeriodClosed(
            first_day=result.first_day,
            last_day=result.last_day,
            parts=len(parts),
            result=journal.keep_evidence(msgspec.json.encode(result), "json"),
            figures_sha256=audit.figures_sha256(result),
            billed_usd=result.billed_usd,
            journal_usd=result.journal_usd,
            unexplained_usd=result.unexplained_usd,
            author=author,
        )
        closed = stream.append(closed, expected_seq=parts[-1].seq)
    return audit.Close(
        name, closed, reproduced=True, problems=[], result=result, late=[], now=None, changed=[]
    )


def reproduce(journal: Journal, name: str, catalogue: Catalogue) -> audit.Close:
    known = closes(journal, name)
    if name not in known:
        names = ", ".join(closes(journal)) or "none yet"
        raise BadInput(f"There is no close {name!r}. This journal has {names}.", code="no_close")
    closed = known[name]
    inputs = _recorded(journal, name, closed)
    result, problems = _work_out(journal, inputs, catalogue)
    reproduced = audit.figures_sha256(result) == closed.figures_sha256
    if not reproduced:
        kept = journal.evidence_path(closed.result)
        problems.append(f"The result below is not the one that was closed, which is in {kept}.")

    # A second pass, to the end of each stream, finds what has come since.
    folded = _since(journal, inputs, catalogue)
    now = reconciled(inputs.bill, folded, inputs.rates(catalogue))
    added = audit.merge_late([part.late for part in folded])
    if now.damaged and not result.damaged:
        problems.append("The journal is damaged past this close, so more may be late.")
    before, after = ({line.key: line for line in view.lines} for view in (result, now))
    changed = [line for key, line in after.items() if line != before.get(key)]
    totals = audit.GapTotals(*(getattr(now, field) for field in audit.GapTotals.__struct_fields__))
    since = totals if added or before != after else None
    return audit.Close(name, closed, reproduced, problems, result, added, since, changed)


def closes(journal: Journal, only: str | None = None) -> dict[str, PeriodClosed]:
    names = [CLOSES.id_of(source.stream) for source in sources(journal, CLOSES)]
    found = (
        (n, _closed_in(list(journal.read(CLOSES.stream(n))))) for n in names if only in (None, n)
    )
    return {name: closed for name, closed in found if closed}


def closes_with_late_events(journal: Journal, first_day: date, last_day: date) -> list[str]:
    """Of the closes that share a day with this period. Each takes a pass, from its own heads."""
    return [
        name
        for name, closed in closes(journal).items()
        if closed.first_day <= last_day and first_day <= closed.last_day
        if _has_late_events(journal, _recorded(journal, name, closed))
    ]


def _audited(journal: Journal) -> list[Source]:
    return [source for source in sources(journal) if not CLOSES.holds(source.stream)]


def _recorded(journal: Journal, name: str, closed: PeriodClosed) -> audit.CloseInputs:
    events = journal.read(CLOSES.stream(name))
    return audit.inputs_of(e for e in events if closed.seq - closed.parts <= e.seq < closed.seq)


def _has_late_events(journal: Journal, inputs: audit.CloseInputs) -> bool:
    return bool(audit.merge_late([part.late for part in _since(journal, inputs, no_catalogue)]))


def _since(journal: Journal, inputs: audit.CloseInputs, catalogue: Catalogue) -> list[FoldedStream]:
    heads = {head.stream: head.seq for head in inputs.heads}
    rates = inputs.rates(catalogue)
    return fold_streams(_audited(journal), inputs.bill.scope(), rates, late_after=heads)


def _closed_in(events: Sequence[Event]) -> PeriodClosed | None:
    return next((event for event in events if isinstance(event, PeriodClosed)), None)


def _gather_inputs(
    journal: Journal, bill: audit.Bill, catalogue: Catalogue, own: Sequence[Rate]
) -> audit.CloseInputs:
    folded = fold_streams(_audited(journal), bill.scope(), Rates(catalogue, own))
    books = audit.merge_books(part.books for part in folded)
    if books.left_out["damaged"]:
        raise DamagedJournal(
            "The journal is damaged, so nothing was closed. Run `runtally verify`."
        )
    listed = (
        ListedRate(**key._asdict(), answer=catalogue(key))
        for key in sorted(books.rate_keys, key=str)
    )
    heads = (part.head for part in folded if part.head.seq)
    return audit.CloseInputs(bill, tuple(own), tuple(listed), tuple(heads))


def _work_out(
    journal: Journal, inputs: audit.CloseInputs, catalogue: Catalogue
) -> tuple[audit.Reconciliation, list[str]]:
    """The result from the streams up to their recorded heads, and which of them have changed."""
    up_to = {head.stream: head.seq for head in inputs.heads}
    streams = [source for name in up_to if (source := source_in(journal, name)).path.exists()]
    folded = fold_streams(streams, inputs.bill.scope(), inputs.rates(catalogue), up_to=up_to)
    intact = {part.head for part in folded if not part.books.left_out["damaged"]}
    problems = [
        f"{head.stream} is missing or has been altered since the close."
        for head in inputs.heads
        if head not in intact
    ]
    return reconciled(inputs.bill, folded, inputs.rates(catalogue)), problems


def _period_name(first: date, last: date) -> str:
    whole_month = first == last.replace(day=1) and (last + audit.DAY).day == 1
    return f"{first:%Y-%m}" if whole_month else f"{first}_{last}"
