"""Working through the admissions in order. Work that has started and has no task is settled."""

import asyncio

from runtally.drivers.host_server._build_store import BuildStore
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._runner import AdmissionRunner
from runtally.journal.events import WorkStarted
from runtally.projections.wallet import Charge, settlement


class Queue:
    def __init__(
        self, store: LedgerStore, build_store: BuildStore, player: AdmissionRunner, workers: int
    ) -> None:
        self._store, self._build_store, self._player, self._workers = (
            store,
            build_store,
            player,
            workers,
        )
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def tend(self) -> None:
        """Take every admission one step on. It is all the recovery that a restart needs."""
        for charge in list(self._store.read().active.values()):
            task = self._tasks.get(charge.id)
            if task and not task.done():
                if charge.cancel_requested and not task.cancelling():
                    task.cancel()
            elif charge.started_at or charge.cancel_requested:
                self._settle(charge, task)
            elif len(self._tasks) < self._workers:
                self._start(charge)

    async def stop(self) -> None:
        """What is playing is stopped and refunded. What is queued waits for the next start."""
        self._workers = 0
        for task in self._tasks.values():
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self.tend()

    def _start(self, charge: Charge) -> None:
        ledger = self._store.append(WorkStarted(admission_id=charge.id))
        build = ledger.builds[charge.quote.order.build_id]
        playing = self._player.play(charge, self._build_store.path(build.id), build.hold.name)
        self._tasks[charge.id] = asyncio.create_task(playing)

    def _settle(self, charge: Charge, task: asyncio.Task[None] | None) -> None:
        error = task.exception() if task and not task.cancelled() else None
        fault = None if error is None else str(error) or repr(error)
        settled = settlement(charge, self._player.plays(charge), fault)
        self._store.change(lambda _: [] if charge.settlement else [settled])
        self._tasks.pop(charge.id, None)
