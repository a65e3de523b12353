"""What `correct` added to the journal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from runtally.journal.events import DispatchCorrected, DispatchEnded
from runtally.projections.audit import ReconciledLine, line_words
from runtally.projections.costs import Dispatch, amounts
from runtally.projections.money import dollars
from runtally.projections.wording import counted
from runtally.tools.views.terminal import facts, text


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
