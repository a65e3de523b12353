"""Taking an import back with later events, so that its log can be imported again."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from runtally.drivers.imports._amendments import correction, withdrawal
from runtally.drivers.imports._batches import BATCH_EVENTS
from runtally.drivers.reading import Source, find, run_start, source_in, sources
from runtally.journal import IMPORT_LOCK, RUNS, BadInput, Journal
from runtally.journal.events import (
    DispatchCorrected,
    ImportWithdrawn,
    LossRecorded,
    RowMerged,
    SourceOpened,
)
from runtally.projections.costs import Dispatch, dispatch_id_in, standing


class Undone(Struct):
    """`restored` counts dispatches of other runs, which this import had corrected."""

    run_id: str
    subject: str
    withdrawn: int
    restored: int


def undo_import(journal: Journal, wanted: str, *, author: str, reason: str) -> Undone:
    sources(journal)  # It refuses a journal that is not there, which the lock would create.
    with journal.lock(IMPORT_LOCK):
        source = _latest(journal) if wanted == "latest" else find(journal, wanted)
        start = run_start(source)
        if source.path != journal.path(source.stream) or not (start and start.kind == "import"):
            raise BadInput(f"{source.id} is not an import in this journal. See `runtally runs`.")
        lost, others, begun = 0, set[str](), False
        for event in journal.read(source.stream):
            begun |= isinstance(event, ImportWithdrawn)
            if isinstance(event, LossRecorded) and not event.to_damage:
                lost += event.lines
            elif isinstance(event, RowMerged) and event.into:
                others.add(event.into)
        if begun and not lost:
            raise BadInput(f"{source.id} has been withdrawn already.")
        with journal.writer(source.stream) as writer:
            # Counted as a loss until the end, so that half an undo does not look complete.
            loss = LossRecorded(lines=1, detail="the import is being withdrawn")
            writer.extend([loss, ImportWithdrawn(author=author, reason=reason)])
            restored = sum(_restore(journal, other, source.id, reason) for other in sorted(others))
            events = (withdrawal(each, author, reason) for each in standing(source.scan))
            withdrawn = 0
            while batch := list(islice(events, BATCH_EVENTS)):
                withdrawn += len(writer.extend(batch))
            writer.append(LossRecorded(lines=-lost - 1, detail="the import was withdrawn"))
    return Undone(source.id, start.subject, withdrawn, restored)


def _is_import(source: Source) -> bool:
    start = run_start(source)
    return start is not None and start.kind == "import"


def _latest(journal: Journal) -> Source:
    """The import that last added something, which may have continued an old run."""
    marks = SourceOpened, ImportWithdrawn
    last = {
        source: event
        for source in filter(_is_import, sources(journal, RUNS))
        for event in source.scan()
        if isinstance(event, marks)
    }
    if not last:
        raise BadInput(f"{journal.root} holds no import.", code="no_runs")
    return max(last, key=lambda source: last[source].at)


def _restore(journal: Journal, stream: str, run_id: str, reason: str) -> int:
    source = source_in(journal, stream)
    events = list(_reversals(source, run_id, reason)) if source.path.exists() else []
    if events:
        with journal.writer(stream) as writer:
            writer.extend(events)
    return len(events)


def _reversals(source: Source, run_id: str, reason: str) -> Iterator[DispatchCorrected]:
    """For the import's corrections that nothing else has come after."""
    spans: dict[str | None, tuple[DispatchCorrected, DispatchCorrected]] = {}
    for entry in source.scan():
        name = dispatch_id_in(entry)
        if isinstance(entry, DispatchCorrected) and entry.by_import == run_id:
            spans[name] = spans.get(name, (entry, entry))[0], entry
        else:
            spans.pop(name, None)
    for first, last in spans.values():
        held = Dispatch(last.started, last.after)
        yield correction(held, first.before, "import", f"{run_id} was withdrawn: {reason}")
