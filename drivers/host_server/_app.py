"""The Starlette application: its routes, and the queue that runs behind them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.types import ASGIApp

from runtally.drivers.host_api import ROOT
from runtally.drivers.host_server._build_store import BuildStore
from runtally.drivers.host_server._http import RequestRejected, RequireToken
from runtally.drivers.host_server._job_routes import JobRoutes
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._money_routes import MoneyRoutes
from runtally.drivers.host_server._runner import AdmissionRunner
from runtally.journal import RuntallyError
from runtally.journal.events import WorkStarted
from runtally.projections.wallet import Charge, Policy, settlement

_ADVANCE_EVERY_S = 0.1
_RETRY_S = 2
_log = logging.getLogger("runtally.host")


class Queue:
    """Plays the admissions in order. One that has started and has no running task is settled."""

    def __init__(
        self, store: LedgerStore, builds: BuildStore, runner: AdmissionRunner, workers: int
    ) -> None:
        self._store, self._builds, self._runner, self._workers = store, builds, runner, workers
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def advance(self) -> None:
        """Move every admission to its next state. It is all the recovery that a restart needs."""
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
        await self.advance()

    def _start(self, charge: Charge) -> None:
        ledger = self._store.append(WorkStarted(admission_id=charge.id))
        build = ledger.builds[charge.quote.order.build_id]
        playing = self._runner.play(charge, self._builds.path(build.id), build.hold.name)
        self._tasks[charge.id] = asyncio.create_task(playing)

    def _settle(self, charge: Charge, task: asyncio.Task[None] | None) -> None:
        error = task.exception() if task and not task.cancelled() else None
        fault = None if error is None else str(error) or repr(error)
        settled = settlement(charge, self._runner.plays(charge), fault)
        self._store.change(lambda _: [] if charge.settlement else [settled])
        self._tasks.pop(charge.id, None)


def application(
    store: LedgerStore, runner: AdmissionRunner, policy: Policy, workers: int, token: str
) -> ASGIApp:
    builds = BuildStore(store, policy.archive)
    queue = Queue(store, builds, runner, workers)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tasks = [
            asyncio.create_task(_repeat(advance)) for advance in (builds.advance, queue.advance)
        ]
        yield
        for task in tasks:
            task.cancel()
        await queue.stop()

    routes = MoneyRoutes(store, builds, policy).routes + JobRoutes(store, runner).routes
    expected = (RequestRejected, HTTPException, ClientDisconnect, RuntallyError)
    app = Starlette(
        routes=[Mount(ROOT, routes=routes)],
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(expected, _error_response),
    )
    return RequireToken(app, token)


async def _repeat(advance: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await advance()
        except Exception as error:  # Such as a full disk. What is owed stays in the ledger.
            _log.error("%s", error, exc_info=not isinstance(error, RuntallyError | OSError))
            await asyncio.sleep(_RETRY_S)
        await asyncio.sleep(_ADVANCE_EVERY_S)


async def _error_response(_: Request, error: Exception) -> Response:
    match error:
        case RequestRejected():
            return error.response
        case HTTPException():
            return RequestRejected("not_found", "There is no such route.").response
        case ClientDisconnect():
            return RequestRejected("bad_request", "The body was cut short.").response
    _log.error("%s", error)
    return RequestRejected("host_failed", "The host cannot use its journal.").response
