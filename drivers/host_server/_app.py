"""The Starlette application: its routes, and the chores behind them."""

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
from runtally.drivers.host_server._http import Guard, Refusal
from runtally.drivers.host_server._job_routes import JobRoutes
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._money_routes import MoneyRoutes
from runtally.drivers.host_server._queue import Queue
from runtally.drivers.host_server._runner import AdmissionRunner
from runtally.journal import RuntallyError
from runtally.projections.wallet import Policy

_CHORE_EVERY_S = 0.1
_RETRY_S = 2
_log = logging.getLogger("runtally.host")


def application(
    store: LedgerStore, player: AdmissionRunner, policy: Policy, workers: int, token: str
) -> ASGIApp:
    build_store = BuildStore(store, policy.archive)
    queue = Queue(store, build_store, player, workers)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        chores = [asyncio.create_task(_repeat(tend)) for tend in (build_store.tend, queue.tend)]
        yield
        for chore in chores:
            chore.cancel()
        await queue.stop()

    routes = MoneyRoutes(store, build_store, policy).routes + JobRoutes(store, player).routes
    expected = (Refusal, HTTPException, ClientDisconnect, RuntallyError)
    app = Starlette(
        routes=[Mount(ROOT, routes=routes)],
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(expected, _explain),
    )
    return Guard(app, token)


async def _repeat(tend: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await tend()
        except Exception as error:  # Such as a full disk. What is owed stays in the ledger.
            _log.error("%s", error, exc_info=not isinstance(error, RuntallyError | OSError))
            await asyncio.sleep(_RETRY_S)
        await asyncio.sleep(_CHORE_EVERY_S)


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return error.response
        case HTTPException():
            return Refusal("not_found", "There is no such route.").response
        case ClientDisconnect():
            return Refusal("bad_request", "The body was cut short.").response
    _log.error("%s", error)
    return Refusal("host_failed", "The host cannot use its journal.").response
