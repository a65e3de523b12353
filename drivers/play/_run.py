"""One run, from its first line to its last. However it stops, the reason is journalled."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from decimal import Decimal

from runtally.drivers.controllers import (
    MEMORY,
    Controller,
    Explorer,
    ModelController,
    Script,
    debrief,
    report_prompt,
    system_prompt,
)
from runtally.drivers.models import EndpointRates, ModelClient, OverBudget, ProviderFailed
from runtally.drivers.play._log import HEARTBEAT_WITHIN_S, OnEvent, RunLog
from runtally.drivers.play._loop import play_steps
from runtally.drivers.play._plan import Plan, RunSpec
from runtally.drivers.system import this_runner
from runtally.journal import DamagedJournal, Journal, RuntallyError, WriteFailed
from runtally.journal.events import HeartbeatSent, ReportSkipped, RunEnded, RunStarted
from runtally.projections.play import Budget, JobBudget, steps


class PlayRun:
    def __init__(
        self,
        run_id: str,
        job_id: str | None,
        plan: Plan,
        spec: RunSpec,
        journal: Journal,
        on_event: OnEvent | None,
    ) -> None:
        self.id, self._job_id, self._plan, self._spec = run_id, job_id, plan, spec
        self._journal, self._on_event = journal, on_event
        self._tariff = EndpointRates(spec.endpoint, plan.rates) if spec.endpoint else None

    async def refuse(self, why: str) -> None:
        async with self._started(self._budget(JobBudget())) as log:
            await log.append(RunEnded(reason="refused", detail=why, code="requirement_missing"))

    async def play(self, job: JobBudget) -> None:
        """Raises only if it is cancelled, if the journal fails, or for a fault in runtally."""
        budget = self._budget(job if self._spec.endpoint else JobBudget())
        async with self._started(budget) as log:
            await log.append(HeartbeatSent(within_s=HEARTBEAT_WITHIN_S))
            heart = asyncio.create_task(log.beat())
            ended = RunEnded(reason="signal")
            try:
                ended = await self._play_and_report(log, budget)
            except Exception as error:
                code = error.code if isinstance(error, RuntallyError) else "internal_error"
                ended = RunEnded(reason="error", detail=str(error) or repr(error), code=code)
                raise
            finally:
                budget.release_report()
                heart.cancel()
                with suppress(asyncio.CancelledError, RuntallyError):
                    await heart
                await log.append(ended)

    def _budget(self, job: JobBudget) -> Budget:
        report_usd = self._tariff and self._tariff.projection(report_prompt(self._spec.description))
        return Budget(self._plan.max_usd, report_usd or Decimal(0), job, self._plan.rates)

    @asynccontextmanager
    async def _started(self, budget: Budget) -> AsyncIterator[RunLog]:
        plan, spec = self._plan, self._spec
        started = RunStarted(
            kind="play",
            subject=plan.target.name,
            controller=spec.controller,
            persona=spec.persona,
            brief=plan.brief,
            job_id=self._job_id,
            seed=spec.seed,
            max_actions=spec.steps,
            max_usd=plan.max_usd,
            offline=plan.offline,
            simulated=plan.simulated,
            runner=this_runner(),
        )
        async with self._journal.async_writer(f"runs/{self.id}") as writer:
            log = RunLog(self.id, self._journal, writer.append, budget, self._on_event)
            await log.append(started)
            await log.append(spec.requirements)
            yield log

    async def _play_and_report(self, log: RunLog, budget: Budget) -> RunEnded:
        plan, spec = self._plan, self._spec
        if not (spec.endpoint and self._tariff):
            own = Explorer(spec.seed) if spec.script is None else Script(spec.script)
            return (await self._play(own, log))[0]
        async with ModelClient(spec.endpoint, log.append, budget, self._tariff) as client:
            system = system_prompt(spec.description, plan.brief, plan.variables)
            controller = ModelController(client, system, MEMORY[spec.endpoint.tools])
            ended, provider_failed = await self._play(controller, log)
            played = steps(log.events)
            if provider_failed:
                await log.append(ReportSkipped(reason="it had already failed during play."))
            elif len(played) > 1 or ended.reason == "quit":
                await log.append(await debrief(client, spec.description, played))
            return ended

    async def _play(self, controller: Controller, log: RunLog) -> tuple[RunEnded, bool]:
        try:
            stop = await play_steps(self._plan, self._spec, controller, self._journal, log)
        except OverBudget as error:
            return RunEnded(reason="budget", detail=str(error)), False
        except (WriteFailed, DamagedJournal):
            raise
        except RuntallyError as error:
            ended = RunEnded(reason="error", detail=str(error), code=error.code)
            return ended, isinstance(error, ProviderFailed)
        return RunEnded(reason=stop.reason, detail=stop.detail), False
