"""A reconciliation for the terminal, and the closes and corrections that follow from one.

It gives the totals, each day, then each gap and its likely cause.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby

from rich.console import Group, RenderableType

from runtally.journal import CLOSES
from runtally.journal.events import DispatchCorrected, DispatchEnded, PeriodClosed
from runtally.projections import audit
from runtally.projections.costs import Dispatch, amounts
from runtally.projections.money import cost_words, dollars
from runtally.projections.wording import counted
from runtally.tools.paths import next_command
from runtally.tools.views.terminal import Cell, facts, heading, indented, table, text, to_copy

_MONEY = (">Billed", ">Journalled", ">Gap", ">Unexplained")
FLOOR_LEGEND = "+ means at least, and ? unknown"
_LISTED = 200
_UNMEASURED_LISTED = 10
_NOT_COMPARED = {
    "other days": "on other days",
    "other keys": "with other keys",
    "other workspaces": "in other workspaces",
    "other projects": "in other projects",
    "subscription": "on a subscription",
    "cloud": "billed by a cloud",
    "simulated": "simulated",
}


def reconciliation_view(view: audit.Reconciliation, *, every_line: bool = False) -> RenderableType:
    gaps = [line for line in view.lines if line.verdict != "match"]
    listed = view.lines if every_line else gaps[:_LISTED]
    places = audit.places_for(line.gap_usd for line in gaps)
    parts = [facts(summary(view))]
    if len(view.days) > 1:
        parts += [heading("By day, in US dollars"), _days(view, audit.places_for_days(view))]
    if split := view.chargeback:
        parts.append(heading(f"By {split.label}, in US dollars"))
        parts.append(table((split.label, ">Billed", ">Journalled"), chargeback_rows(split)))
    if view.basis == "lower_bound" and len(parts) > 1:
        parts.append(indented(text(FLOOR_LEGEND, "quiet")))
    parts += lines_view("Lines" if every_line else "Gaps", listed, places)
    if len(listed) < len(gaps):
        parts.append(indented(text(f"and {len(gaps) - len(listed):,} more: pass --all", "quiet")))
    return Group(*parts, *_causes(listed), *_explanations(listed), *_evidence(view))


def chargeback_rows(split: audit.Chargeback) -> list[list[str]]:
    shares = split.shares
    billed = audit.in_cents({each.value: each.billed_usd for each in shares})
    priced = {each.value: each.journal_usd for each in shares if each.journal_usd is not None}
    journalled = audit.in_cents(priced)

    def row(name: str, some: Sequence[audit.Share]) -> list[str]:
        charged = sum((billed[each.value] for each in some), Decimal(0))
        known = [journalled[each.value] for each in some if each.value in journalled]
        whole, usd = all(each.basis == "complete" for each in some), sum(known, Decimal(0))
        journal = audit.journal_figure(usd, "complete" if whole else "lower_bound", 2)
        return [name, audit.figure(charged, 2), journal]

    return [
        *(row(each.value or "(not attributed)", [each]) for each in shares),
        row("Total", shares),
    ]


def brief_reconciliation_view(view: audit.Reconciliation) -> RenderableType:
    """The totals and the gaps, for under a post-mortem that has told the rest."""
    gaps = [line for line in view.lines if line.verdict != "match"]
    totals = facts(totals_facts(view))
    return Group(totals, *lines_view("Gaps", gaps, audit.places_for(line.gap_usd for line in gaps)))


def lines_view(
    title: str, lines: Sequence[audit.ReconciledLine], places: int
) -> Iterator[RenderableType]:
    if money := [line for line in lines if line.billed_usd is not None]:
        yield heading(f"{title}, in US dollars")
        yield table(("Line", *_MONEY, "=Likely cause"), _rows(money, places))
    if tokens := [line for line in lines if line.billed_usd is None]:
        yield heading(f"{title}, in tokens")
        yield table(("Line", *_MONEY[:3], "=Likely cause"), _rows(tokens, places))


def totals_facts(totals: audit.GapTotals) -> Iterator[tuple[Cell, Cell]]:
    amounts = {
        "Billed": totals.billed_usd,
        "Journalled": totals.journal_usd,
        "Gap": totals.gap_usd,
        "Unexplained": totals.unexplained_usd,
    }
    for label, usd in amounts.items():
        words = "unknown" if usd is None else dollars(usd)
        if totals.basis == "lower_bound" and label == "Journalled":
            words = f"at least {words}"
        yield label, text(words, "bad" if label == "Unexplained" and usd != 0 else "plain")
    lines = counted(totals.matched + totals.explained + totals.open, "line")
    tally = f"{lines}: {totals.matched:,} match, {totals.explained:,} explained"
    if totals.matched or totals.explained or totals.open:
        yield "Result", text(f"{tally}, {totals.open:,} open", "warning" if totals.open else "good")
    else:
        yield "Result", text("Nothing to compare: neither side has a line.", "warning")


def summary(view: audit.Reconciliation) -> Iterator[tuple[Cell, Cell]]:
    for statement in view.statements:
        yield "Statement", f"{statement.name} ({statement.format})"
        if statement.fx:
            yield "Converted", ", ".join(f"1 {c} = ${rate:f}" for c, rate in statement.fx.items())
    days = " to ".join(dict.fromkeys(map(str, (view.first_day, view.last_day))))
    yield "Period", ", ".join([f"{days} UTC", *(f"{f.field} {f.value}" for f in view.filters)])
    yield from totals_facts(view)
    if rounding := audit.rounding_words(view):
        yield "Rounding", rounding
    if not view.complete:
        lines = ", ".join(counted(n, f"{cause} line") for cause, n in view.left_out.items() if n)
        advice = " Run `runtally verify`." if view.damaged else ""
        yield "Incomplete", text(f"The journal's side leaves out {lines}.{advice}", "bad")
    if view.not_compared:
        others = (
            f"{counted(n, 'dispatch', 'dispatches')} {_NOT_COMPARED.get(why, f'for {why}')} "
            f"({cost_words(view.not_compared_cost[why])})"
            for why, n in view.not_compared.items()
        )
        yield "Left aside", ", ".join(others)
    for statement in view.statements:
        if usd := statement.excluded_usd:
            yield "Also billed", f"{dollars(usd)} in {statement.name}, for other days or owners"
    if view.rates:
        yield "Rates", "; ".join(view.rates)
    if any(line.reported for line in view.lines):
        yield "Charges", "as the provider reported them with each answer"


def _days(view: audit.Reconciliation, places: int) -> RenderableType:
    labelled: list[tuple[str, audit.GapTotals]] = [(str(day.day), day) for day in view.days]
    rows = (
        [
            label,
            *audit.figure_texts(t, places),
            f"{t.matched:,} of {t.matched + t.explained + t.open:,}",
        ]
        for label, t in [*labelled, ("Total", view)]
    )
    return table(("=Day", *_MONEY, ">Lines matching"), rows)


def _cause(line: audit.ReconciledLine) -> Cell:
    if line.explanation and line.explanation.applies:
        return text("explained", "good")
    return text(audit.VERDICTS[line.verdict][0], "good" if line.settled else "warning")


def _tokens(line: audit.ReconciledLine) -> list[str]:
    return [f"{n or 0:,}" for n in (line.billed_tokens, line.journal_tokens, line.gap_tokens)]


def _rows(lines: Sequence[audit.ReconciledLine], places: int) -> Iterator[list[Cell]]:
    several = len({line.provider for line in lines}) > 1
    for (day, provider), group in groupby(lines, lambda line: (line.day, line.provider)):
        yield [text(f"{day} {provider}" if several else str(day), "bold")]
        for line in group:
            in_money = line.billed_usd is not None
            figures = audit.figure_texts(line, places) if in_money else _tokens(line)
            yield [audit.line_words(line), *figures, _cause(line)]
            if in_money and line.gap_tokens and line.journal_tokens:
                yield [text(words, "quiet") for words in ("  in tokens", *_tokens(line))]


def _causes(lines: Sequence[audit.ReconciledLine]) -> Iterator[RenderableType]:
    if used := dict.fromkeys(line.verdict for line in lines if not line.settled):
        yield ""
        yield facts(audit.VERDICTS[verdict] for verdict in used)


def _explanations(lines: Sequence[audit.ReconciledLine]) -> Iterator[RenderableType]:
    alike: dict[tuple[str, str], list[str]] = {}
    for line in lines:
        if said := line.explanation:
            stale = "" if said.applies else " No longer applies: the gap has changed."
            words = f"{said.reason} ({said.author}, {said.at:%Y-%m-%d}){stale}"
            alike.setdefault((str(line.day), words), []).append(audit.line_words(line))
    if alike:
        yield heading("Explanations")
        yield facts((day, f"{', '.join(names)}: {words}") for (day, words), names in alike.items())


def _evidence(view: audit.Reconciliation) -> Iterator[RenderableType]:
    if counts := [c for c in view.request_counts if c.unmeasured or c.billed != c.with_usage]:
        yield heading("Requests")
        rows = (
            [
                str(c.day),
                c.model or "all",
                *(f"{n:,}" for n in (c.billed, c.with_usage, c.unmeasured)),
            ]
            for c in counts
        )
        yield table(("=Day", "Model", ">Billed", ">With usage", ">Unmeasured"), rows)
    if view.unmeasured:
        yield heading("Unmeasured dispatches")
        yield facts(
            (f"{u.at:%Y-%m-%d %H:%M}", f"{u.dispatch_id}, {u.model}: {u.reason}")
            for u in view.unmeasured[:_UNMEASURED_LISTED]
        )
        if (more := len(view.unmeasured) - _UNMEASURED_LISTED) > 0:
            yield indented(text(f"and {more:,} more: --json lists them all", "quiet"))


def close_view(
    close: audit.Close, proofs: Sequence[str] = (), packed: Sequence[tuple[str, str]] = ()
) -> RenderableType:
    """While nothing has been added since, a close reads the same every time."""
    closed = close.closed
    by = f" by {closed.author}" if closed.author else ""
    digest = closed.result.partition(".")[0]
    on_record = [
        ("SHA-256", digest),
        ("Follows", ", ".join(CLOSES.id_of(head.stream) for head in closed.previous)),
        ("Attested in", ", ".join(proofs)),
    ]
    return Group(
        text(f"{close.name}, closed {closed.at:%Y-%m-%d %H:%M} UTC{by}", "bold"),
        *(facts([("Damaged", text(problem, "bad"))]) for problem in close.problems),
        reconciliation_view(close.result),
        heading("On record"),
        facts([(label, words) for label, words in on_record if words]),
        to_copy([("Reproduce", next_command("close", "--show", close.name))]),
        *_since(close),
        *([heading("Pack"), facts(packed)] if packed else []),
    )


def closes_view(closes: Mapping[str, PeriodClosed]) -> RenderableType:
    if not closes:
        return text("No period has been closed. See `runtally close --help`.")
    rows = []
    for name, closed in closes.items():
        billed, unexplained = (
            audit.figure(u, 2) for u in (closed.billed_usd, closed.unexplained_usd)
        )
        journal = audit.journal_figure(closed.journal_usd, closed.basis, 2)
        rows.append([name, f"{closed.at:%Y-%m-%d}", billed, journal, unexplained])
    return table(("Name", "=Closed", ">Billed", ">Journalled", ">Unexplained"), rows)


def _since(close: audit.Close) -> Iterator[RenderableType]:
    if close.late:
        yield heading("Added since the close")
        rows = ([str(x.day), x.stream, x.kind, f"{x.count:,}"] for x in close.late)
        yield table(("=For the day", "Stream", "=Kind", ">Count"), rows)
    if close.now:
        yield heading("The period as it now stands")
        yield facts(totals_facts(close.now))
        places = audit.places_for(x.gap_usd for x in close.changed if x.verdict != "match")
        yield from lines_view("Lines that have changed", close.changed, places)


def correction_view(run: str, event: DispatchCorrected) -> RenderableType:
    def words(ended: DispatchEnded) -> str:
        used = (pair for usage in ended.usage for pair in amounts(usage).items())
        counts = (f"{count:,} {unit}" for unit, count in used if count)
        return ", ".join([Dispatch(event.started, ended).kind, *counts])

    rows = [("Run", run), ("Was", words(event.before)), ("Now", words(event.after))]
    return Group(text(f"Corrected {event.started.dispatch_id}", "bold"), facts(rows))


def explained_view(lines: Sequence[audit.ReconciledLine]) -> RenderableType:
    def gap(line: audit.ReconciledLine) -> str:
        return f"{line.gap_tokens:,} tokens" if line.gap_usd is None else dollars(line.gap_usd)

    title = f"Explained {counted(len(lines), 'gap')} on {lines[0].day}"
    return Group(text(title, "bold"), facts((audit.line_words(line), gap(line)) for line in lines))
