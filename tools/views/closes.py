"""Closes and corrections for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType

from runtally.journal.events import DispatchCorrected, DispatchEnded, PeriodClosed
from runtally.projections.audit import Close, ReconciledLine, figure, line_words, places_for
from runtally.projections.costs import Dispatch, amounts
from runtally.projections.money import dollars
from runtally.projections.wording import counted
from runtally.tools.views.reconciliation import lines_view, reconciliation_view, totals_facts
from runtally.tools.views.terminal import facts, heading, table, text


def close_view(close: Close) -> RenderableType:
    """While nothing has been added since, a close reads the same every time."""
    closed = close.closed
    by = f" by {closed.author}" if closed.author else ""
    digest = closed.result.partition(".")[0]
    return Group(
        text(f"{close.name}, closed {closed.at:%Y-%m-%d %H:%M} UTC{by}", "bold"),
        *(facts([("Damaged", text(problem, "bad"))]) for problem in close.problems),
        reconciliation_view(close.result),
        heading("On record"),
        facts([("SHA-256", digest), ("Reproduce", f"runtally close --show {close.name}")]),
        *_since(close),
    )


def closes_view(closes: Mapping[str, PeriodClosed]) -> RenderableType:
    if not closes:
        return text("No period has been closed. See `runtally close --help`.")
    rows = []
    for name, closed in closes.items():
        amounts = closed.billed_usd, closed.journal_usd, closed.unexplained_usd
        rows.append([name, f"{closed.at:%Y-%m-%d}", *(figure(usd, 2) for usd in amounts)])
    return table(("Name", "=Closed", ">Billed", ">Journalled", ">Unexplained"), rows)


def _since(close: Close) -> Iterator[RenderableType]:
    if close.late:
        yield heading("Added since the close")
        rows = ([str(x.day), x.stream, x.kind, f"{x.count:,}"] for x in close.late)
        yield table(("=For the day", "Stream", "=Kind", ">Count"), rows)
    if close.now:
        yield heading("The period as it now stands")
        yield facts(totals_facts(close.now))
        places = places_for(x.gap_usd for x in close.changed if x.verdict != "match")
        yield from lines_view("Lines that have changed", close.changed, places)


def correction_view(run: str, event: DispatchCorrected) -> RenderableType:
    def words(ended: DispatchEnded) -> str:
        used = (pair for usage in ended.usage for pair in amounts(usage).items())
        counts = (f"{count:,} {unit}" for unit, count in used if count)
        return ", ".join([Dispatch(event.started, ended).kind, *counts])

    rows = [("Run", run), ("Was", words(event.before)), ("Now", words(event.after))]
    return Group(text(f"Corrected {event.started.dispatch_id}", "bold"), facts(rows))


def explained_view(lines: Sequence[ReconciledLine]) -> RenderableType:
    def gap(line: ReconciledLine) -> str:
        return f"{line.gap_tokens:,} tokens" if line.gap_usd is None else dollars(line.gap_usd)

    title = f"Explained {counted(len(lines), 'gap')} on {lines[0].day}"
    return Group(text(title, "bold"), facts((line_words(line), gap(line)) for line in lines))
