"""Playing a plan: the requirements, then its runs side by side, then the report."""

import asyncio
import os
import signal
import threading
from collections.abc import Mapping
from contextlib import suppress

from runtally.drivers.play._log import OnEvent
from runtally.drivers.play._options import Options, PathLike, Settings
from runtally.drivers.play._plan import Plan, make_plan
from runtally.drivers.play._run import PlayRun
from runtally.drivers.reading import read_report, source_in
from runtally.drivers.system import new_run_id
from runtally.journal import JOBS, RUNS, Journal, Refused, WriteFailed
from runtally.journal.events import JobStarted
from runtally.projections.play import JobBudget, Report, requirements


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
    runs = [
        PlayRun(run_id, plan, spec, journal, on_event, job_id=None if alone else name)
        for run_id, spec in zip(ids, plan.specs, strict=True)
    ]
    if not alone:
        async with journal.async_writer(JOBS.stream(name)) as writer:
            await writer.append(
                JobStarted(subject=plan.subject, run_ids=ids, max_usd=plan.max_total_usd)
            )
    budget = JobBudget(plan.max_total_usd, sum(spec.kind.calls_model for spec in plan.specs))
    slots = asyncio.Semaphore(plan.parallel)

    async def in_turn(run: PlayRun) -> None:
        async with slots:
            await run.play(budget)

    try:
        async with asyncio.TaskGroup() as group:
            for run in runs:
                group.create_task(in_turn(run))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    stream = RUNS.stream(name) if alone else JOBS.stream(name)
    return read_report(source_in(journal, stream), plan.rates)[0]


async def _refuse_unless_ready(plan: Plan, journal: Journal, on_event: OnEvent | None) -> None:
    for spec in plan.specs:
        if why := requirements(spec.requirements).refusal:
            with suppress(WriteFailed):  # The journal may be the very thing that is missing.
                await PlayRun(new_run_id(), plan, spec, journal, on_event).refuse(why)
            raise Refused(why, code="requirement_missing")
