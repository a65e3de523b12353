"""Playing a plan: the requirements, then its runs side by side, then the report."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from decimal import Decimal
from time import monotonic
from typing import NamedTuple

from runtally.drivers.controllers import Controller
from runtally.drivers.models import OverBudget
from runtally.drivers.play._confirm import GAME_ENDINGS, Confirmer
from runtally.drivers.play._loop import HEARTBEAT_WITHIN_S, OnEvent, PlayLog, play_steps
from runtally.drivers.play._options import Options, PathLike, Settings
from runtally.drivers.play._plan import Plan, RunSpec, make_plan
from runtally.drivers.play._rerun import Rerun, side_by_side
from runtally.drivers.play._world import Follower, Stage, World
from runtally.drivers.reading import read_report, source_in
from runtally.drivers.system import new_run_id, this_runner
from runtally.journal import (
    JOBS,
    RUNS,
    DamagedJournal,
    Journal,
    Refused,
    RuntallyError,
    WriteFailed,
)
from runtally.journal.events import HeartbeatSent, JobStarted, RunEnded, RunStarted
from runtally.projections.play import Budget, JobBudget, Report, requirements, steps

# Replaying a whole run may take as long as playing it did. This is the time beyond that.
_SHRINK_S = 30


def play(
    target: PathLike,
    options: Options | None = None,
    *,
    journal: PathLike = ".runtally",
    environ: Mapping[str, str] | None = None,
    on_event: OnEvent | None = None,
) -> Report:
    """Playtest the game at `target`, such as a URL or a folder, and give the report.

    `on_event(run_id, event)` is called with each event once it is durable. A run that fails is in
    the report, with its reason. `Refused` is raised when a requirement is missing.
    """
    environ = os.environ if environ is None else environ
    opened = Journal(journal, environ=environ)
    plan = make_plan(os.fspath(target), Settings(options or Options(), opened, environ))
    return play_now(plan, opened, on_event)


def play_now(plan: Plan, journal: Journal, on_event: OnEvent | None = None) -> Report:
    """A signal ends every run in the journal, and then raises KeyboardInterrupt."""

    async def main() -> Report:
        task = asyncio.current_task()
        if task and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):  # asyncio does this for Ctrl-C.
                if signal.getsignal(number) is signal.SIG_DFL:
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await play_plan(plan, journal, on_event)

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def play_plan(plan: Plan, journal: Journal, on_event: OnEvent | None = None) -> Report:
    await _refuse_unless_ready(plan, journal, on_event)
    name, alone = new_run_id(), len(plan.specs) == 1
    ids = (name,) if alone else tuple(f"{name}-{n + 1}" for n in range(len(plan.specs)))
    shared = Shared(World(plan), Rerun(plan), ids) if plan.options.shared_world else None
    runs = [
        PlayRun(run_id, plan, spec, journal, on_event, None if alone else name, shared)
        for run_id, spec in zip(ids, plan.specs, strict=True)
    ]
    if not alone:
        async with journal.async_writer(JOBS.stream(name)) as writer:
            await writer.append(
                JobStarted(subject=plan.subject, run_ids=ids, max_usd=plan.max_total_usd)
            )
    budget = JobBudget(plan.max_total_usd, sum(spec.kind.calls_model for spec in plan.specs))
    slots = asyncio.Semaphore(len(runs) if shared else plan.parallel)

    async def in_turn(run: PlayRun) -> None:
        async with slots:
            await run.play(budget)

    await side_by_side(map(in_turn, runs))
    stream = RUNS.stream(name) if alone else JOBS.stream(name)
    return read_report(source_in(journal, stream), plan.rates)[0]


async def _refuse_unless_ready(plan: Plan, journal: Journal, on_event: OnEvent | None) -> None:
    for spec in plan.specs:
        if why := requirements(spec.requirements).refusal:
            with suppress(WriteFailed):  # The journal may be the very thing that is missing.
                await PlayRun(new_run_id(), plan, spec, journal, on_event).refuse(why)
            raise Refused(why, code="requirement_missing")


class Shared(NamedTuple):
    """What the runs of a shared world have in common."""

    world: World
    rerun: Rerun
    run_ids: tuple[str, ...]


class PlayRun:
    """One run, from its first line to its last. However it stops, the reason is journalled."""

    def __init__(
        self,
        run_id: str,
        plan: Plan,
        spec: RunSpec,
        journal: Journal,
        on_event: OnEvent | None,
        job_id: str | None = None,
        shared: Shared | None = None,
    ) -> None:
        self._shared = shared
        self._member = shared.world.members[spec.briefing.player] if shared else None
        self.id, self._job_id, self._plan, self._spec = run_id, job_id, plan, spec
        # A password that this run types must not be cut out of the text of any other run.
        self._journal, self._on_event = journal.for_one_run(), on_event

    async def refuse(self, why: str) -> None:
        async with self._started(JobBudget()) as log:
            await log.append(RunEnded(reason="refused", detail=why, code="requirement_missing"))

    async def play(self, job: JobBudget) -> None:
        """Raises only if it is cancelled, if the journal fails, or for a fault in runtally."""
        if self._member:
            await self._member.arrive()
        async with self._started(job if self._spec.kind.calls_model else JobBudget()) as log:
            await log.append(HeartbeatSent(within_s=HEARTBEAT_WITHIN_S))
            heartbeat = asyncio.create_task(log.beat())
            ended = RunEnded(reason="signal")
            try:
                ended = await self._play_and_report(log)
            except Exception as error:
                code = error.code if isinstance(error, RuntallyError) else "internal_error"
                ended = RunEnded(reason="error", detail=str(error) or repr(error), code=code)
                raise
            finally:
                log.budget.release_report()
                heartbeat.cancel()
                with suppress(asyncio.CancelledError, RuntallyError):
                    await heartbeat
                await log.append(ended)

    @asynccontextmanager
    async def _started(self, job: JobBudget) -> AsyncIterator[PlayLog]:
        plan, spec = self._plan, self._spec
        budget = Budget(
            plan.max_usd, spec.kind.report_usd(spec.briefing) or Decimal(0), job, plan.rates
        )
        everyone = self._shared.run_ids if self._shared else ()
        started = RunStarted(
            kind="play",
            subject=plan.subject,
            controller=spec.kind.name,
            persona=spec.persona,
            brief=spec.briefing.brief,
            job_id=self._job_id,
            reproduces=plan.reproduces,
            seed=spec.briefing.seed,
            max_actions=spec.briefing.steps,
            max_usd=plan.max_usd,
            offline=plan.options.offline,
            simulated=plan.simulated,
            runner=this_runner(),
            setup=spec.setup,
            driver=plan.driver.name,
            shared_with=tuple(run for run in everyone if run != self.id),
        )
        async with self._journal.async_writer(RUNS.stream(self.id)) as writer:
            log = PlayLog(self.id, self._journal, writer.append, budget, self._on_event)
            await log.append(started)
            await log.append(spec.requirements)
            yield log

    async def _play_and_report(self, log: PlayLog) -> RunEnded:
        began = monotonic()
        async with self._spec.kind.open(self._spec.briefing, log.append, log.budget) as controller:
            ended = await self._play(controller, log)
            if report := await controller.report(steps(log.written), ended.reason):
                await log.append(report)
        seconds = self._plan.confirm_seconds
        if seconds is None:
            seconds = monotonic() - began + _SHRINK_S
        if self._shared:
            await self._shared.rerun.confirm(self._spec, log, seconds)
        elif ended.reason != "error" or ended.code in GAME_ENDINGS:
            await Confirmer(self._plan, self._spec, log).confirm(seconds)
        return ended

    async def _play(self, controller: Controller, log: PlayLog) -> RunEnded:
        if (member := self._member) and self._spec.kind.is_scripted:
            controller = Follower(member)
        try:
            stop = await play_steps(self._plan, self._spec, controller, log, member)
        except OverBudget as error:
            return RunEnded(reason="budget", detail=str(error))
        except (WriteFailed, DamagedJournal):
            raise
        except RuntallyError as error:
            return RunEnded(reason="error", detail=str(error), code=error.code)
        finally:
            if member:
                member.reach(Stage.LEAVING)
        return RunEnded(reason=stop.reason, detail=stop.detail)
