"""Playing a plan: the gate, then its runs side by side, then the report."""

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
from runtally.journal import Journal, Refused, WriteFailed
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
    """Playtest a URL, a folder, an HTML file or a ZIP, and give the report.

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
    await _pass_gate(plan, journal, on_event)
    name, alone = new_run_id(), len(plan.specs) == 1
    runs = [
        PlayRun(
            name if alone else f"{name}-{number}",
            None if alone else name,
            plan,
            spec,
            journal,
            on_event,
        )
        for number, spec in enumerate(plan.specs, 1)
    ]
    ids = tuple(run.id for run in runs)
    if not alone:
        async with journal.async_writer(f"jobs/{name}") as writer:
            await writer.append(
                JobStarted(subject=plan.target.name, run_ids=ids, max_usd=plan.max_total_usd)
            )
    budget = JobBudget(plan.max_total_usd, sum(bool(spec.endpoint) for spec in plan.specs))
    room = asyncio.Semaphore(plan.parallel)

    async def in_turn(run: PlayRun) -> None:
        async with room:
            await run.play(budget)

    try:
        async with asyncio.TaskGroup() as group:
            for run in runs:
                group.create_task(in_turn(run))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    stream = f"runs/{name}" if alone else f"jobs/{name}"
    return read_report(source_in(journal, stream), plan.rates)


async def _pass_gate(plan: Plan, journal: Journal, on_event: OnEvent | None) -> None:
    for spec in plan.specs:
        if why := requirements(spec.requirements).refusal:
            with suppress(WriteFailed):  # The journal may be the very thing that is missing.
                await PlayRun(new_run_id(), None, plan, spec, journal, on_event).refuse(why)
            raise Refused(why, code="requirement_missing")
