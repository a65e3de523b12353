"""Where two runs diverge, and how their findings and costs differ."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest

from msgspec import Struct

from runtally.journal import Entry
from runtally.journal.events import ScreenObserved
from runtally.projections.costs import Rates, economics, tally
from runtally.projections.money import Cost
from runtally.projections.play import Finding, Step, findings_in, steps, without_ports
from runtally.projections.runs import run_status

# What an outline says of the driver and not of the game.
_MARKS = re.compile(r" ?\[(?:ref=|box=|cursor=|active)[^]]*]")


class Side(Struct, frozen=True):
    run_id: str
    actions: int
    ended: str | None
    dispatches: int
    tokens: int
    cost: Cost


class Divergence(Struct, frozen=True):
    """The first step at which the runs differ in one respect, and what each had there."""

    respect: str
    step: int
    a: str
    b: str


class Diff(Struct, frozen=True):
    """`change_usd` is B minus A. It needs both costs to be complete: floors do not subtract.

    A finding from a shared world that B lacks is `unknown`, not `gone`: it may need other players.
    """

    a: Side
    b: Side
    partings: list[Divergence]
    gone: list[Finding]
    new: list[Finding]
    kept: list[Finding]
    change_usd: Decimal | None
    unknown: list[Finding] = []


def diff(a: tuple[str, Sequence[Entry]], b: tuple[str, Sequence[Entry]], rates: Rates) -> Diff:
    """Each run is its stream's name and its entries."""
    (side_a, found_a), (side_b, found_b) = _side(*a, rates), _side(*b, rates)
    before, after = (s.cost.usd if s.cost.basis == "complete" else None for s in (side_a, side_b))
    missing = [finding for finding in found_a if not finding.is_among(found_b)]
    return Diff(
        side_a,
        side_b,
        _divergences(steps(a[1]), steps(b[1])),
        gone=[finding for finding in missing if not finding.shared_with],
        unknown=[finding for finding in missing if finding.shared_with],
        new=[finding for finding in found_b if not finding.is_among(found_a)],
        kept=[finding for finding in found_b if finding.is_among(found_a)],
        change_usd=None if before is None or after is None else after - before,
    )


def _side(stream: str, entries: Sequence[Entry], rates: Rates) -> tuple[Side, list[Finding]]:
    run, money = run_status(stream, entries), economics(tally(stream, entries, rates))
    counts = money.dispatches["total"], sum(money.tokens.values())
    side = Side(run.run_id, run.actions, run.ended, *counts, money.cost)
    return side, findings_in({stream: entries})


def _divergences(played_a: Sequence[Step], played_b: Sequence[Step]) -> list[Divergence]:
    """Once the actions differ, results and screens are bound to, so the search ends there."""
    found: dict[str, Divergence] = {}
    for number, (a, b) in enumerate(zip_longest(played_a, played_b)):
        if any(step and step.lost and not _is_whole(step, number) for step in (a, b)):
            words = ("a line is lost" if s and s.lost else "it can be read" for s in (a, b))
            return [*found.values(), Divergence("record", number, *words)]
        if a is None or b is None or not _same_action(a, b):
            words = (step.words if step else "the run was over" for step in (a, b))
            return [*found.values(), Divergence("action", number, *words)]
        if _result(a) != _result(b):
            found.setdefault("result", Divergence("result", number, _result(a), _result(b)))
        if a.screen is None or b.screen is None:  # It was not recorded, which is not to differ.
            continue
        lines = zip_longest(_lines(a.screen), _lines(b.screen), fillvalue="nothing")
        if differing := next((pair for pair in lines if pair[0] != pair[1]), None):
            found.setdefault("screen", Divergence("screen", number, *differing))
    return list(found.values())


def _is_whole(step: Step, number: int) -> bool:
    return step.number == number and (not number or bool(step.action and step.ended))


def _same_action(a: Step, b: Step) -> bool:
    if a.started and b.started and not (a.ended and b.ended):
        # A step that never ended has only what was asked for, which may be a ref.
        return a.started.action == b.started.action or a.again == b.again
    return (a.again or a.words) == (b.again or b.words)


def _result(step: Step) -> str:
    if step.ended is None:
        return "it never ended" if step.started else "it loaded"
    return (
        f"{step.words}: {step.ended.fault or ('a change' if step.ended.changed else 'no change')}"
    )


def _lines(screen: ScreenObserved) -> list[str]:
    text = _MARKS.sub("", without_ports(screen.text))
    return [line.strip(" -") for line in text.splitlines()]
