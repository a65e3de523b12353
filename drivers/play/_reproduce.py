"""Playing a finding's steps on a build, as a run of its own, to see whether the fault is there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from runtally.drivers.controllers import ScriptKind
from runtally.drivers.play._confirm import LINGER
from runtally.drivers.play._options import Options, Settings
from runtally.drivers.play._plan import Plan, make_plan
from runtally.drivers.play._rerun import as_recorded
from runtally.drivers.reading import job_of, playtests, run_start, runs_of
from runtally.journal import RUNS, BadInput, DamagedJournal, Entry, Journal, Problem
from runtally.journal.events import RunStarted, Setup
from runtally.projections.play import (
    ID_DIGITS,
    Finding,
    Report,
    Reproduction,
    Step,
    findings_in,
    first_seen,
    is_loss,
    recorded_parts,
    reproduction,
    shared_reproduction,
    steps,
    types_a_password,
    why_unplayable,
)

_LEAST_DIGITS = 4


@dataclass(frozen=True)
class Original:
    """A finding, with the run that its steps come from.

    `world` has the entries of every player's run, if they shared one.
    """

    finding: Finding
    started: RunStarted
    played: list[Step]
    world: Mapping[str, list[Entry]]

    @property
    def why_unplayable(self) -> str | None:
        everyone = recorded_parts(self._runs, self._seen_at) if self.world else []
        if any(types_a_password(cue.move for cue in part) for part in everyone):
            return "a player types a password, which the journal does not keep"
        return why_unplayable(self.finding, self.finding.actions)

    @property
    def _runs(self) -> list[list[Entry]]:
        return list(self.world.values())

    @property
    def _seen_at(self) -> datetime:
        return first_seen(self.finding, self.world[self.finding.runs[0]])

    def options(self, given: Options) -> Options:
        """The game is opened as it was then."""
        setup = self.started.setup or Setup()
        return replace(
            given,
            offline=given.offline or self.started.offline,
            driver=given.driver or self.started.driver,
            real_time=setup.seed is None,
            seed=setup.seed or 0,
            device=setup.device,
            viewport=f"{setup.width}x{setup.height}",
        )

    def plan(self, target: str, settings: Settings) -> Plan:
        plan = make_plan(target, settings)
        [spec] = plan.specs
        if self.world:
            return self._together(replace(plan, confirm_seconds=0, reproduces=self.finding.id))
        script = ScriptKind("script", settings.for_controllers, (*self.finding.actions, LINGER))
        spec = replace(spec, kind=script, briefing=replace(spec.briefing, steps=None))
        return replace(plan, specs=(spec,), confirm_seconds=0, reproduces=self.finding.id)

    def _together(self, plan: Plan) -> Plan:
        [spec] = plan.specs
        starts = (next(e for e in run if isinstance(e, RunStarted)) for run in self._runs)
        names = tuple(start.persona or "" for start in starts)
        specs = tuple(
            replace(spec, persona=name, briefing=replace(spec.briefing, players=names, player=n))
            for n, name in enumerate(names)
        )
        plan = replace(plan, specs=specs, options=replace(plan.options, shared_world=True))
        return as_recorded(plan, self._runs, self._seen_at)

    def outcome(self, report: Report, journal: Journal) -> Reproduction:
        """What the report's runs, which played this finding's plan, show."""
        by_cause = sorted(report.runs, key=lambda run: run.ended == "quit")  # for want of another
        early = (run for run in by_cause if run.ended != "finished")
        stopped = next((run.detail or "the time limit was reached" for run in early), None)
        now = [list(journal.read(RUNS.stream(run.run_id))) for run in report.runs]
        if self.world:
            return shared_reproduction(self.finding, self._runs, now, self._seen_at, stopped)
        return reproduction(self.finding, self.played, steps(now[0]), stopped)


def find_original(journal: Journal, wanted: str) -> Original:
    """From the latest playtest that has the finding. `wanted` is its id, or the start of that."""
    if not re.fullmatch(rf"[0-9a-f]{{{_LEAST_DIGITS},{ID_DIGITS}}}", wanted := wanted.lower()):
        message = f"{wanted!r} is not a finding's id. `runtally report` gives each finding's."
        raise BadInput(message, code="unknown_finding")
    for playtest in dict.fromkeys(map(job_of, playtests(journal))):
        runs = {run.id: run for run in runs_of(playtest)}
        streams = {run.stream: list(run.scan()) for run in runs.values()}
        found = findings_in(streams)
        fitting = [f for f in found if any(sign.id.startswith(wanted) for sign in f.signs)]
        if len(fitting) > 1:
            message = f"{wanted!r} fits {len(fitting)} findings. Give more of the id."
            raise BadInput(message, code="ambiguous_finding")
        if fitting and (started := run_start(run := runs[fitting[0].runs[0]])):
            if absent := [name for name in started.shared_with if name not in runs]:
                message = f"The finding needs its other players, but run {absent[0]} is missing."
                raise BadInput(f"{message} Pass the whole job's journal.", code="not_replayable")
            world = {
                name: _whole(streams[runs[name].stream]) for name in runs if started.shared_with
            }
            return Original(fitting[0], started, steps(_whole(streams[run.stream])), world)
    raise BadInput(
        f"{journal.root} holds no finding {wanted}. Pass the journal of its playtest as --journal.",
        code="unknown_finding",
    )


def _whole(entries: list[Entry]) -> list[Entry]:
    """With a step lost, the rest could pass where the fault is still there."""
    for entry in entries:
        if is_loss(entry):
            why = entry if isinstance(entry, Problem) else f"event {entry.seq} cannot be read"
            raise DamagedJournal(f"The finding's run is damaged: {why}. See `runtally verify`.")
    return entries
