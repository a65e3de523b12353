"""One run, from its first line to its last. However it stops, the reason is journalled."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from decimal import Decimal

from runtally.drivers.controllers import Controller
from runtally.drivers.models import OverBudget
from runtally.drivers.play._log import HEARTBEAT_WITHIN_S, OnEvent, RunLog
from runtally.drivers.play._loop import play_steps
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.drivers.system import this_runner
from runtally.journal import RUNS, DamagedJournal, Journal, RuntallyError, WriteFailed
from runtally.journal.events import HeartbeatSent, RunEnded, RunStarted
from runtally.projections.play import Budget, JobBudget, steps


class PlayRun:
    def __init__(
        self,
        run_id: str,
        plan: Plan,
        spec: RunSpec,
        journal: Journal,
        on_event: OnEvent | None,
        job_id: str | None = None,
    ) -> None:
        self.id, self._job_id, self._plan, self._spec = run_id, job_id, plan, spec
        # A password that this run types must not be cut out of the text of any other run.
        self._journal, self._on_event = journal.for_one_run(), on_event

    async def refuse(self, why: str) -> None:
        async with self._started(JobBudget()) as log:
            await log.append(RunEnded(reason="refused", detail=why, code="requirement_missing"))

    async def play(self, job: JobBudget) -> None:
        """Raises only if it is cancelled, if the journal fails, or for a fault in runtally."""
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
    async def _started(self, job: JobBudget) -> AsyncIterator[RunLog]:
        plan, spec = self._plan, self._spec
        budget = Budget(
            plan.max_usd, spec.kind.report_usd(spec.briefing) or Decimal(0), job, plan.rates
        )
        started = RunStarted(
            kind="play",
            subject=plan.subject,
            controller=spec.kind.name,
            persona=spec.persona,
            brief=spec.briefing.brief,
            job_id=self._job_id,
            seed=spec.briefing.seed,
            max_actions=spec.briefing.steps,
            max_usd=plan.max_usd,
            offline=plan.offline,
            simulated=plan.simulated,
            runner=this_runner(),
        )
        async with self._journal.async_writer(RUNS.stream(self.id)) as writer:
            log = RunLog(self.id, self._journal, writer.append, budget, self._on_event)
            await log.append(started)
            await log.append(spec.requirements)
            yield log

    async def _play_and_report(self, log: RunLog) -> RunEnded:
        async with self._spec.kind.open(self._spec.briefing, log.append, log.budget) as controller:
            ended = await self._play(controller, log)
            if report := await controller.report(steps(log.events), ended.reason):
                await log.append(report)
            return ended

    async def _play(self, controller: Controller, log: RunLog) -> RunEnded:
        try:
            stop = await play_steps(self._plan, self._spec, controller, log)
        except OverBudget as error:
            return RunEnded(reason="budget", detail=str(error))
        except (WriteFailed, DamagedJournal):
            raise
        except RuntallyError as error:
            return RunEnded(reason="error", detail=str(error), code=error.code)
        return RunEnded(reason=stop.reason, detail=stop.detail)
