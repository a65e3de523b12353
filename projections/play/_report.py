"""The report on a run or a job. It needs only the journal, so every run that played has one."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import RUNS, Entry
from runtally.journal.events import Claim, NoteAdded, ReportSkipped, ReportWritten, Severity
from runtally.projections.costs import Rates, Tally, economics, merge_tallies, tally
from runtally.projections.money import Cost
from runtally.projections.play._findings import SEVERITIES, Dropped, Finding, findings, merged
from runtally.projections.play._steps import DRIVER_FAULTS, Step, steps
from runtally.projections.runs import RunStatus, run_status

Verdict = ReportWritten | ReportSkipped

MAX_WORDS_CHARS = 1200
_FEELINGS = ("fun", "clarity", "frustration", "would_continue")


class RunReport(Struct, frozen=True):
    """One run. Only a model has feelings to give: without one, they are None."""

    run_id: str
    persona: str | None
    controller: str | None
    actions: int
    changed: int
    refusals: int
    ended: str | None
    detail: str | None
    code: str | None
    findings: int
    cost: Cost
    notes: list[str]
    written_by: Literal["model", "journal"]
    words: str
    fun: int | None = None
    clarity: int | None = None
    frustration: int | None = None
    would_continue: bool | None = None


class DriverTrouble(Struct, frozen=True):
    """Something that went wrong in runtally or its browser. It says nothing about the game."""

    run: str
    step: int
    text: str


class Comparison(Struct, frozen=True):
    """One controller beside the others that played the same build."""

    controller: str
    actions: int
    changed: int
    findings: int
    only_here: list[str]
    cost: Cost


class Report(Struct, frozen=True):
    id: str
    subject: str | None
    simulated: bool
    complete: bool
    findings: list[Finding]
    dropped: list[Dropped]
    driver_faults: list[DriverTrouble]
    runs: list[RunReport]
    not_started: list[str]
    comparison: list[Comparison]
    cost: Cost

    @property
    def untested(self) -> list[str]:
        """The runs that say nothing of the game: they were stopped before their first action."""
        stopped = ("budget", "error", "refused", "signal", None)
        idle = [run.run_id for run in self.runs if not run.actions and run.ended in stopped]
        return idle + self.not_started

    def fails(self, severity: Severity) -> bool:
        """A playtest that did not happen must not pass for one that found nothing."""
        failing = SEVERITIES[: SEVERITIES.index(severity) + 1]
        return bool(self.untested) or any(found.severity in failing for found in self.findings)


def report(
    report_id: str,
    streams: Mapping[str, Sequence[Entry]],
    rates: Rates,
    planned: Sequence[str] = (),
) -> Report:
    """`streams` holds each run's entries, by its stream's name. `planned` has a job's run ids."""
    tallies, statuses, players = {}, [], []
    found: dict[str, list[Finding]] = {}
    dropped: list[Dropped] = []
    troubles: list[DriverTrouble] = []
    for stream, entries in streams.items():
        run, played = run_status(stream, entries), steps(entries)
        verdict = _verdict(entries)
        found[run.run_id], unfounded = findings(run.run_id, played, _claims(verdict))
        tallies[run.run_id] = tally(stream, entries, rates)
        cost = economics(tallies[run.run_id]).cost
        players.append(_run_report(run, len(found[run.run_id]), cost, _notes(played), verdict))
        statuses.append(run)
        dropped += unfounded
        troubles += [DriverTrouble(run.run_id, s.number, t) for s in played for t in _troubles(s)]
    together = merged(found.values())
    teams: dict[str, list[RunReport]] = {}
    for player in players:
        teams.setdefault(player.controller or "unknown", []).append(player)
    comparison = [_compare(name, team, together, tallies) for name, team in teams.items()]
    return Report(
        id=report_id,
        subject=next((run.subject for run in statuses), None),
        simulated=any(run.simulated for run in statuses),
        complete=all(run.complete for run in statuses),
        findings=together,
        dropped=dropped,
        driver_faults=troubles,
        runs=players,
        not_started=[name for name in planned if name not in found],
        comparison=comparison if len(comparison) > 1 else [],
        cost=economics(merge_tallies(tallies.values())).cost,
    )


def findings_in(streams: Mapping[str, Sequence[Entry]]) -> list[Finding]:
    """A report's findings alone, which need no prices."""
    return merged(
        findings(RUNS.id_of(stream), steps(entries), _claims(_verdict(entries)))[0]
        for stream, entries in streams.items()
    )


def _verdict(entries: Sequence[Entry]) -> Verdict | None:
    return next((e for e in reversed(entries) if isinstance(e, Verdict)), None)


def _claims(verdict: Verdict | None) -> Sequence[Claim]:
    return verdict.findings if isinstance(verdict, ReportWritten) else ()


def shortened(words: str, limit: int = MAX_WORDS_CHARS) -> str:
    """Cut at the last paragraph, else sentence, else word, that keeps at least a third."""
    words = words.strip()
    if len(words) <= limit:
        return words
    for boundary in (r"\n\s*\n", r"(?<=[.!?])\s"):
        ends = [match.start() for match in re.finditer(boundary, words[: limit + 2])]
        if ends := [end for end in ends if limit // 3 <= end <= limit]:
            return words[: ends[-1]].rstrip()
    return words[: limit - 1].rsplit(" ", 1)[0] + "…"


def _run_report(
    run: RunStatus, found: int, cost: Cost, notes: list[str], verdict: Verdict | None
) -> RunReport:
    words = "This report is written from the journal."
    if isinstance(verdict, ReportSkipped):
        words += f" The model could not write it: {verdict.reason}"
    facts = RunReport(
        run_id=run.run_id,
        persona=run.persona,
        controller=run.controller,
        actions=run.actions,
        changed=run.changed,
        refusals=run.refusals,
        ended=run.ended,
        detail=run.detail,
        code=run.code,
        findings=found,
        cost=cost,
        notes=notes,
        written_by="journal",
        words=shortened(words),
    )
    if not isinstance(verdict, ReportWritten):
        return facts
    scores = {name: getattr(verdict, name) for name in _FEELINGS}
    return replace(facts, written_by="model", words=shortened(verdict.words), **scores)


def _notes(played: Sequence[Step]) -> list[str]:
    """What the player remarked on, apart from the faults that are findings."""
    notes = (note for step in played for note in step.aftermath if isinstance(note, NoteAdded))
    return list(dict.fromkeys(n.text for n in notes if n.source == "controller" and not n.severity))


def _troubles(step: Step) -> list[str]:
    notes = [n.text for n in step.aftermath if isinstance(n, NoteAdded) and n.source == "driver"]
    if step.ended and step.ended.fault in DRIVER_FAULTS:
        notes.insert(0, f"Could not {step.words}: {step.ended.detail or step.ended.fault}")
    return notes


def _compare(
    name: str, team: list[RunReport], found: list[Finding], tallies: dict[str, Tally]
) -> Comparison:
    ours = {player.run_id for player in team}
    return Comparison(
        controller=name,
        actions=sum(player.actions for player in team),
        changed=sum(player.changed for player in team),
        findings=sum(not ours.isdisjoint(finding.runs) for finding in found),
        only_here=[finding.title for finding in found if ours.issuperset(finding.runs)],
        cost=economics(merge_tallies(tallies[player.run_id] for player in team)).cost,
    )
