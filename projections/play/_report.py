"""The report on a run or a job. It needs only the journal, so every run that played has one."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import RUNS, Entry
from runtally.journal.events import (
    Claim,
    NavigationRefused,
    NoteAdded,
    ReportSkipped,
    ReportWritten,
    RunStarted,
    Severity,
)
from runtally.projections.costs import Rates, Tally, economics, merge_tallies, tally
from runtally.projections.money import Cost
from runtally.projections.play._causes import by_cause, merged
from runtally.projections.play._finding import SEVERITIES, Finding
from runtally.projections.play._findings import Dropped, sightings
from runtally.projections.play._reach import Reach, reach, why_untested
from runtally.projections.play._replays import with_replays
from runtally.projections.play._steps import DRIVER_FAULTS, Step, steps
from runtally.projections.runs import RunStatus, run_status

Verdict = ReportWritten | ReportSkipped

MAX_WORDS_CHARS = 1200
_UNFINISHED = {
    None: "it was killed, or is still running",
    "signal": "it was told to stop",
    "error": None,  # Its detail says why.
}
_FEELINGS = ("fun", "clarity", "frustration", "would_continue")


class RunReport(Struct, frozen=True):
    """One run. Only a model has feelings to give: without one, they are None.

    `untested` is why the run says nothing of the game, if that is so.
    """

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
    reach: Reach
    untested: str | None
    fun: int | None = None
    clarity: int | None = None
    frustration: int | None = None
    would_continue: bool | None = None


class Refusal(Struct, frozen=True):
    """The attempts of one run to leave the game for one site. `step` is that of the first."""

    run: str
    step: int
    host: str
    count: int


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
    refusals: list[Refusal]

    @property
    def why_untested(self) -> dict[str, str]:
        idle = {run.run_id: run.untested for run in self.runs if run.untested}
        return idle | dict.fromkeys(self.not_started, "it was never started")

    @property
    def untested(self) -> list[str]:
        return list(self.why_untested)

    @property
    def why_unfinished(self) -> dict[str, str]:
        broken = (run for run in self.runs if run.ended in _UNFINISHED)
        return {run.run_id: _UNFINISHED[run.ended] or run.detail or "it failed" for run in broken}

    def failing(self, severity: Severity) -> list[Finding]:
        severities = SEVERITIES[: SEVERITIES.index(severity) + 1]
        return [
            found for found in self.findings if found.severity in severities and not found.known
        ]

    def fails(self, severity: Severity) -> bool:
        """A playtest that never began or broke off must not pass for one that found nothing."""
        return bool(self.untested or self.why_unfinished or self.failing(severity))

    def against(self, baseline: Set[str]) -> "Report":
        """With the findings whose ids are in the baseline marked as known."""
        marked = [replace(found, known=bool(found.aliases & baseline)) for found in self.findings]
        return replace(self, findings=marked)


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
    refusals: list[Refusal] = []
    for stream, entries in streams.items():
        run, played = run_status(stream, entries), steps(entries)
        verdict = _verdict(entries)
        found[run.run_id], unfounded = findings(run.run_id, entries)
        tallies[run.run_id] = tally(stream, entries, rates)
        cost = economics(tallies[run.run_id]).cost
        players.append(_run_report(run, len(found[run.run_id]), cost, played, verdict))
        statuses.append(run)
        dropped += unfounded
        refusals += _refusals(run.run_id, played)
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
        refusals=refusals,
    )


def findings(run_id: str, entries: Sequence[Entry]) -> tuple[list[Finding], list[Dropped]]:
    """One run's findings, as its replays left them, and the claims that were dropped."""
    played = steps(entries)
    seen, dropped = sightings(run_id, played, _claims(_verdict(entries)))
    seed = next((e.setup.seed for e in entries if isinstance(e, RunStarted) and e.setup), None)
    others = next((e.shared_with for e in entries if isinstance(e, RunStarted)), ())
    if others:  # A control may act on another player's screen, or only in this player's turn.
        seen = [finding for finding in seen if finding.kind != "dead_control"]
    found = with_replays((replace(f, shared_with=others) for f in by_cause(seen)), played, entries)
    # Any lost line may have been an earlier sighting, a shorter replay, or a control that worked.
    complete = not any(step.lost for step in played)
    return [replace(finding, seed=seed, complete=complete) for finding in found], dropped


def findings_in(streams: Mapping[str, Sequence[Entry]]) -> list[Finding]:
    """A report's findings alone, which need no prices."""
    return merged(findings(RUNS.id_of(stream), entries)[0] for stream, entries in streams.items())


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
    run: RunStatus, found: int, cost: Cost, played: Sequence[Step], verdict: Verdict | None
) -> RunReport:
    words = "This report is written from the journal."
    if isinstance(verdict, ReportSkipped):
        words += f" The model could not write it: {verdict.reason}"
    reached = reach(played)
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
        notes=_notes(played),
        reach=reached,
        untested=why_untested(run, reached),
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


def _refusals(run_id: str, played: Sequence[Step]) -> list[Refusal]:
    found: dict[str, Refusal] = {}
    for step in played:
        for event in step.aftermath:
            if isinstance(event, NavigationRefused):
                first = found.get(event.host) or Refusal(run_id, step.number, event.host, 0)
                found[event.host] = replace(first, count=first.count + event.count)
    return list(found.values())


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
