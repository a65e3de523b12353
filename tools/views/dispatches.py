"""A list of dispatches, and the commands that list a gap's."""

from collections.abc import Sequence
from decimal import Decimal

from rich.console import Group, RenderableType

from runtally.drivers.reading import Matches
from runtally.projections.audit import Reconciliation
from runtally.projections.costs import FREE, ExportRow
from runtally.projections.listing import CallsBehind
from runtally.projections.money import Cost, cost_words
from runtally.projections.providers import SIMULATED
from runtally.projections.wording import counted
from runtally.tools.paths import next_command
from runtally.tools.views.terminal import floor_sign, heading, table, text, unwrapped

_GAPS_LISTED = 3


def cost_of_row(row: ExportRow) -> str:
    if row.dispatch_class in FREE:
        return row.dispatch_class.replace("_", " ")
    return cost_words(Cost(row.usd, row.basis)).replace("at least ", floor_sign())


def not_billed(row: ExportRow) -> str | None:
    if row.engine == SIMULATED.name:
        return "simulated: no money moved"
    return "subscription use, at list value" if row.billing == "subscription" else None


def dispatches_view(rows: Sequence[ExportRow], matches: Matches) -> RenderableType:
    if not matches.dispatches:
        return text("No dispatch fits.")
    cells = (
        (
            f"{row.at:%Y-%m-%d %H:%M}",
            "\n".join(filter(None, (row.model, row.dispatch_id, not_billed(row)))),
            ""
            if row.input is None
            else f"{row.input + (row.cache_read or 0) + (row.cache_write or 0):,}",
            "" if row.output is None else f"{row.output:,}",
            text(cost_of_row(row), "plain" if row.basis == "complete" else "warning"),
        )
        for row in rows
    )
    shape = table(("=time, UTC", "model and id", ">input", ">output", ">cost"), cells)
    count = counted(matches.dispatches, "dispatch", "dispatches")
    more = f"; --limit lists more than {len(rows):,}" if len(rows) < matches.dispatches else ""
    return Group(shape, text(f"  {count}; cost {cost_words(matches.cost)}{more}", "quiet"))


def gap_calls_view(view: Reconciliation, calls: CallsBehind) -> RenderableType | None:
    """For the largest gaps that the journal has calls for."""
    gaps = [x for x in view.lines if not x.settled and (x.journal_usd != 0 or x.journal_tokens)]
    gaps.sort(key=lambda line: abs(Decimal(line.gap_usd or line.gap_tokens or 0)), reverse=True)
    queries = dict.fromkeys(map(calls, gaps))
    commands = (
        next_command("dispatches", *(word for n, v in query.flags() for word in (f"--{n}", v)))
        for query in list(queries)[:_GAPS_LISTED]
    )
    lines = [unwrapped(f"  {each}") for each in commands]
    return Group(heading("The calls behind the largest gaps"), *lines) if lines else None
