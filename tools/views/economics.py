"""Run economics for the terminal and for a spreadsheet."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich.console import Group, RenderableType

from runtally.journal import RUNS
from runtally.projections.admissions import HostedCharges
from runtally.projections.costs import CLASSES, NOT_RECORDED, TOKEN_CLASSES, Economics, Totals
from runtally.projections.money import cents_text, cost_words, dollars
from runtally.projections.providers import undated
from runtally.projections.wording import counted
from runtally.tools.views.export import write_csv
from runtally.tools.views.terminal import Cell, facts, heading, table, text

MAX_LISTED = 10


def economics_view(view: Economics, *, brief: bool = False) -> RenderableType:
    """A `brief` view leaves out the lists that a post-mortem's diagnosis already gives."""
    parts = [facts(summary(view))]
    if view.hosted:
        parts += [heading("Hosted runs, apart from the cost above"), facts(_hosted(view.hosted))]
    if view.groups and not (brief and len({undated(group.key) for group in view.groups}) == 1):
        parts += [heading(f"By {view.by.replace(',', ' and ')}"), _groups(view)]
    if view.unmeasured and not brief:
        rows = [
            (f"{u.at:%Y-%m-%d %H:%M:%S}", RUNS.id_of(u.stream), f"{u.model}: {u.reason}")
            for u in view.unmeasured[:MAX_LISTED]
        ]
        parts.append(heading("Unmeasured: cost unknown, not zero"))
        parts.append(table(("=UTC", "run", "why"), rows))
        if more := len(view.unmeasured) - len(rows):
            parts.append(text(f"  and {more:,} more; --json lists them all", "quiet"))
    if view.yields and view.by == "stage":
        shares = []
        for y in view.yields:
            landed = y.reason or f"{y.landed_share:.1%}"
            shares.append((y.stage, f"{y.output_tokens:,}", f"{y.wrote_nothing_tokens:,}", landed))
        parts.append(heading("Output that landed"))
        parts.append(table(("stage", ">output", ">wrote nothing", "landed"), shares))
    return Group(*parts)


def economics_csv(file: IO[str], view: Economics) -> None:
    def row(parts: Sequence[str], group: Totals) -> list[object]:
        counts = [*group.dispatches.values(), *group.tokens.values(), group.web_searches]
        return [*parts, *counts, group.tokens_complete, group.cost.usd, group.cost.basis]

    counts = ["dispatches", *CLASSES, *TOKEN_CLASSES, "web_searches"]
    header = [*view.by.split(","), *counts, "tokens_complete", "usd", "basis"]
    write_csv(file, header, (row(group.parts, group) for group in view.groups))


def summary(view: Economics) -> Iterator[tuple[Cell, Cell]]:
    billing, waste = view.billing, view.retry_waste
    simulated = " (simulated: no money moved)" if billing.vendors == ["simulated"] else ""
    tone = "bold" if view.cost.basis == "complete" else "bold yellow"
    yield "Cost", text(cost_words(view.cost), tone) + text(simulated)
    if "simulated" in billing.vendors and not simulated:
        yield "", f"of which simulated: {cost_words(billing.simulated)}"
    if "subscription" in billing.modes:
        yield "", f"billed per token: {cost_words(billing.per_token)}"
        yield "", f"subscription use, at list value: {cost_words(billing.subscription_list_value)}"
    yield "Dispatches", _classes(view)
    if billing.modes:
        yield "Tokens", _tokens(view)
    if waste.dispatches["total"]:
        attempts = counted(waste.dispatches["total"], "failed or replaced attempt")
        yield "Retry waste", f"{cost_words(waste.cost)}, in {attempts}"
    for use in view.models:
        if use.requested and not use.served.startswith(use.requested):
            yield "Served", f"{use.served}, where {use.requested} was asked for"
    for item in view.unpriced:
        dispatches = counted(item.dispatches, "dispatch", "dispatches")
        model = "" if item.model in item.reason else f" of {item.model}"
        yield "Unpriced", text(f"{dispatches}{model}: {item.reason}", "warning")
    if any("no price for" in item.reason for item in view.unpriced):
        yield "", text("Give your own prices with --rates FILE.", "quiet")
    for cause, lines in view.left_out.items():
        if lines:
            left_out = counted(lines, f"{cause} line")
            yield "Left out", text(f"{left_out}, so totals are incomplete", "bad")
    if view.reported_usd is not None:
        yield "Reported", f"{dollars(view.reported_usd)} is what providers say they charged"
    if billing.modes and not simulated:
        vendors = [*billing.vendors, *(f"unknown engine {e}" for e in billing.unknown_engines)]
        modes = ("mode not recorded" if mode == NOT_RECORDED else mode for mode in billing.modes)
        yield "Billing", f"{', '.join(vendors)}; {', '.join(modes)}"
    if view.rates:
        yield "Rates", "; ".join(view.rates)


def _hosted(hosted: HostedCharges) -> Iterator[tuple[Cell, Cell]]:
    if hosted.admissions:
        net = cents_text(hosted.net_cents)
        yield "Net", text(net if hosted.complete else f"{net} so far", "bold")
        admissions = counted(hosted.admissions, "admission")
        yield "Charged", f"{cents_text(hosted.charged_cents)} for {admissions}"
        yield "Refunded", cents_text(hosted.refunded_cents)
    if hosted.unsettled:
        yield "Unsettled", f"{counted(hosted.unsettled, 'admission')}, so more may be refunded"
    if hosted.unknown:
        words = f"{counted(hosted.unknown, 'payment')}, not counted; see `runtally hosted status`"
        yield "Unknown", text(words, "warning")


def _classes(totals: Totals) -> str:
    total, *counts = totals.dispatches.items()
    listed = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in counts if count)
    return f"{total[1]:,}: {listed}" if listed else "none recorded"


def _tokens(totals: Totals) -> str:
    if not _has_tokens(totals):
        return "unknown"
    parts = [f"{count:,} {name.replace('_', ' ')}" for name, count in totals.tokens.items()]
    if totals.web_searches:
        parts.append(counted(totals.web_searches, "web search", "web searches"))
    return ("at least " if _is_floor(totals) else "") + ", ".join(parts)


def _has_tokens(totals: Totals) -> bool:
    counts = totals.dispatches
    return bool(counts["measured"] or counts["streamed"]) or totals.tokens_complete


def _is_floor(totals: Totals) -> bool:
    return not totals.tokens_complete or bool(totals.dispatches["streamed"])


def token_cells(totals: Totals) -> list[str]:
    """A figure for each class of token. A floor ends in +."""
    floor = "+" if _is_floor(totals) else ""
    return [f"{n:,}{floor}" if _has_tokens(totals) else "?" for n in totals.tokens.values()]


def _groups(view: Economics) -> RenderableType:
    def row(parts: Sequence[str], totals: Totals) -> list[str]:
        tokens, floor = totals.tokens, "+" if _is_floor(totals) else ""
        figures = (tokens["input"], tokens["cache_read"] + tokens["cache_write"], tokens["output"])
        counts = (f"{n:,}{floor}" if _has_tokens(totals) else "?" for n in figures)
        more = "" if totals.cost.basis == "complete" else "+"
        usd = "unknown" if totals.cost.usd is None else dollars(totals.cost.usd) + more
        return [*parts, f"{totals.dispatches['total']:,}", *counts, usd]

    ways = view.by.split(",")
    rows = [row(group.parts, group) for group in view.groups]
    floors = any(cell.endswith("+") for cells in rows for cell in cells[len(ways) :])
    shape = table((*ways, ">dispatches", ">input", ">cache", ">output", ">cost"), rows)
    return Group(shape, text("  + means at least", "quiet")) if floors else shape
