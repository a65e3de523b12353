"""Playing a finding's steps on a build, as a run of its own, to see whether the fault is there."""

import re
from dataclasses import dataclass, replace

from runtally.drivers.controllers import ScriptKind
from runtally.drivers.play._confirm import LINGER
from runtally.drivers.play._options import Options, Settings
from runtally.drivers.play._plan import Plan, make_plan
from runtally.drivers.reading import job_of, playtests, run_start, runs_of
from runtally.journal import BadInput, DamagedJournal, Entry, Journal, Problem
from runtally.journal.events import RunStarted, Setup
from runtally.projections.play import ID_DIGITS, Finding, Step, findings_in, is_loss, steps

_LEAST_DIGITS = 4


@dataclass(frozen=True)
class Original:
    """A finding, with the run that its steps come from."""

    finding: Finding
    started: RunStarted
    played: list[Step]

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
        script = ScriptKind("script", settings.for_controllers, (*self.finding.actions, LINGER))
        spec = replace(spec, kind=script, briefing=replace(spec.briefing, steps=None))
        return replace(plan, specs=(spec,), confirm_seconds=0, reproduces=self.finding.id)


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
            return Original(fitting[0], started, steps(_whole(streams[run.stream])))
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
