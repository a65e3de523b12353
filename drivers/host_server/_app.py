"""The Starlette application: its routes, and the queue that runs behind them."""

import asyncio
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
from runtally.drivers.host_server._http import RequestRejected, RequireToken, log
from runtally.drivers.host_server._job_routes import JobRoutes
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._money_routes import MoneyRoutes
from runtally.drivers.host_server._playing import Playing
from runtally.drivers.host_server._quote_store import QuoteStore
from runtally.drivers.host_server._runner import AdmissionRunner
from runtally.drivers.host_server._tokens import GameTokens
from runtally.journal import RuntallyError
from runtally.journal.events import WorkStarted
from runtally.projections.wallet import Charge, Policy, settlement

_ADVANCE_EVERY_S = 0.1
_RETRY_S = 2


class Queue:
    """Plays the admissions in order. One that has started and is no longer playing is settled."""

    def __init__(
        self, store: LedgerStore, builds: BuildStore, runner: AdmissionRunner, workers: int
    ) -> None:
        self._store, self._builds, self._runner, self._workers = store, builds, runner, workers
        self._playing: dict[str, Playing] = {}

    async def advance(self) -> None:
        """Move every admission to its next state. It is all the recovery that a restart needs."""
        for charge in list(self._store.read().active.values()):
            playing = self._playing.get(charge.id)
            if playing and playing.is_alive():
                self._record_runs(charge, playing)
                if charge.cancel_requested:
                    playing.stop()
            elif charge.started_at or charge.cancel_requested:
                await self._settle(charge, playing)
            elif len(self._playing) < self._workers:
                self._start(charge)

    async def stop(self) -> None:
        """What is playing is stopped and refunded. What is queued waits for the next start."""
        self._workers = 0
        for playing in self._playing.values():
            playing.stop()
        for playing in self._playing.values():
            await asyncio.to_thread(playing.join)
        await self.advance()

    def _start(self, charge: Charge) -> None:
        ledger = self._store.append(WorkStarted(admission_id=charge.id))
        build = ledger.builds[charge.quote.order.build_id]
        archive = self._builds.path(build.id)
        self._playing[charge.id] = self._runner.start(charge, archive, build.hold.name)

    def _record_runs(self, charge: Charge, playing: Playing) -> None:
        for assigned in playing.assigned[len(charge.plays) :]:
            self._store.append(assigned)

    async def _settle(self, charge: Charge, playing: Playing | None) -> None:
        if playing:
            self._record_runs(charge, playing)
        plays = await asyncio.to_thread(self._runner.plays, charge)
        settled = settlement(charge, plays, playing.fault if playing else None)
        self._store.change(lambda _: [] if charge.settlement else [settled])
        self._playing.pop(charge.id, None)


def application(
    store: LedgerStore, runner: AdmissionRunner, policy: Policy, workers: int, token: str
) -> ASGIApp:
    builds, quotes = BuildStore(store, policy.archive), QuoteStore(store)
    queue = Queue(store, builds, runner, workers)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_repeat(each.advance)) for each in (builds, quotes, queue)]
        yield
        for task in tasks:
            task.cancel()
        await queue.stop()

    routes = MoneyRoutes(store, builds, quotes, policy).routes + JobRoutes(store, runner).routes
    mount = Mount(ROOT, routes=routes)
    expected = (RequestRejected, HTTPException, ClientDisconnect, RuntallyError)
    app = Starlette(
        routes=[mount],
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(expected, _error_response),
    )
    return RequireToken(app, mount, token, GameTokens(store.journal))


async def _repeat(advance: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await advance()
        except Exception as error:  # Such as a full disk. What is owed stays in the ledger.
            log.error("%s", error, exc_info=not isinstance(error, RuntallyError | OSError))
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
    log.error("%s", error)
    return RequestRejected("host_failed", "The host cannot use its journal.").response
