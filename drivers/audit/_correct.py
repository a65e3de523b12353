"""Correcting the record with a later event: a dispatch's usage, or the reason for a gap."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from runtally.drivers.reading import Index, Source
from runtally.journal import EXPLANATIONS, BadInput, Conflict, DamagedJournal, Journal
from runtally.journal.events import DispatchCorrected, GapExplained, Usage
from runtally.projections.audit import ReconciledLine, Reconciliation
from runtally.projections.costs import MISCOUNTED, Dispatch
from runtally.projections.providers import model_name
from runtally.projections.records import Kind

_TRIES = 5


def correct_usage(
    journal: Journal,
    streams: Sequence[Source],
    dispatch_id: str,
    counts: Mapping[str, int],
    *,
    model: str | None,
    author: str,
    reason: str,
    on_slow: Callable[[int], object] | None = None,
) -> tuple[Source, DispatchCorrected]:
    """`counts` has fields of `Usage`. Those that it lacks stay as they were."""
    with Index(next((s.journal for s in streams if s.by_path), journal), on_slow) as index:
        source = _stream_of(index.refresh(), streams, dispatch_id)
        with index.writer(source.stream) as stream:
            for _ in range(_TRIES):
                # The correction is appended only if the stream has not moved on from the index.
                index.refresh([source.stream], hash_all=False)
                dispatch = _standing(index, dispatch_id)[source.stream]
                usage = _corrected(dispatch, counts, model)
                event = DispatchCorrected(
                    started=dispatch.started,
                    before=dispatch.ended,
                    after=replace(dispatch.ended, usage=usage, usage_final=True),
                    author=author,
                    reason=reason,
                )
                with suppress(Conflict):
                    seq = index.positions[source.stream].head.seq
                    return source, stream.append(event, expected_seq=seq)
    raise Conflict(f"{source.id} is still being written, so nothing was added. Try when it ends.")


def explain_gaps(
    journal: Journal, lines: Sequence[ReconciledLine], *, author: str, reason: str
) -> list[GapExplained]:
    events = [
        GapExplained(
            **line.key._asdict(),
            gap_usd=line.gap_usd,
            gap_tokens=line.gap_tokens,
            author=author,
            reason=reason,
        )
        for line in lines
    ]
    with journal.writer(EXPLANATIONS.stream("gaps")) as stream:
        return [event for event in stream.extend(events) if isinstance(event, GapExplained)]


def choose_gaps(
    view: Reconciliation, day: date, model: str | None, token_type: str | None, request: str | None
) -> list[ReconciledLine]:
    """The gaps that fit. Those already explained are chosen only when no other fits."""
    if view.damaged:
        raise DamagedJournal(
            "The journal is damaged, so its gaps are not known. Nothing was added; "
            "run `runtally verify`."
        )
    gaps = [line for line in view.lines if line.day == day and line.verdict != "match"]
    names = {model_name(prefix + model) for prefix in ("", "claude-")} if model else None
    fitting = [
        line
        for line in gaps
        if (names is None or line.model in names)
        and token_type in (None, line.token_type)
        and (line.request_id or "").endswith((request or "").removeprefix("..."))
    ]
    if not fitting:
        there = [" ".join(filter(None, line.key[2:])) or "the whole day" for line in gaps[:6]]
        hint = f"Its gaps include: {'; '.join(there)}." if gaps else "See `runtally reconcile`."
        raise BadInput(f"{day} has no such gap, so nothing was added. {hint}")
    return [line for line in fitting if not line.settled] or fitting


def _stream_of(index: Index, streams: Sequence[Source], dispatch_id: str) -> Source:
    for source in streams:
        if source.by_path and source.journal.path(source.stream) != source.path:
            raise BadInput(f"{source.path} is a copy. Correct the run in its own journal.")
    found = _standing(index, dispatch_id)
    holding = [source for source in streams if source.stream in found]
    if not holding:
        raise BadInput(
            f"There is no dispatch {dispatch_id!r}. Give its whole id, as `runtally dispatches` "
            "lists it.",
            code="unknown_dispatch",
        )
    if len(holding) > 1:
        runs = ", ".join(source.id for source in holding[:3])
        raise BadInput(f"{len(holding)} runs have that dispatch, such as {runs}. Pass --run.")
    return holding[0]


def _standing(index: Index, dispatch_id: str) -> dict[str, Dispatch]:
    found = (record for record in index.with_id(dispatch_id) if record.kind != Kind.WITHDRAWN)
    return {record.stream: record.dispatch for record in found if record.dispatch}


def _corrected(
    dispatch: Dispatch, counts: Mapping[str, int], model: str | None
) -> tuple[Usage, ...]:
    if dispatch.kind == "code_side":
        raise BadInput("That step called no model, so it has no usage to correct.")
    if dispatch.kind != "measured" and not {"input", "output"} <= counts.keys():
        raise BadInput(f"That dispatch is {dispatch.kind}, so give both --input and --output.")
    lines = list(dispatch.ended.usage) or [Usage(input=0, cache_read=0, cache_write=0, output=0)]
    places = [n for n, line in enumerate(lines) if len(lines) == 1 or dispatch.model(line) == model]
    if not places:
        models = ", ".join(dict.fromkeys(map(dispatch.model, lines)))
        raise BadInput(f"That dispatch has usage for {models}. Choose with --model.")
    # Of several passes by one model, the last is the one that a cut stream leaves short.
    line = lines[places[-1]]
    # Whoever gives the counts settles a doubt about them, but not one about anything else.
    caveats = tuple(caveat for caveat in line.caveats if caveat != MISCOUNTED)
    line = lines[places[-1]] = replace(line, **counts, model=model or line.model, caveats=caveats)
    if line.cache_write_1h > line.cache_write:
        raise BadInput("--cache-write-1h is a part of --cache-write, and cannot be more than it.")
    if dispatch.kind == "measured" and tuple(lines) == dispatch.ended.usage:
        raise BadInput("That is the usage which the journal holds, so nothing was added.")
    return tuple(lines)
