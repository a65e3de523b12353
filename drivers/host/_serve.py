"""Starting the service: one process for a journal, its routes, and the chores behind them."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

import uvicorn
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.types import ASGIApp

from runtally.drivers.host._http import Guard, Refusal
from runtally.drivers.host._job_routes import JobRoutes
from runtally.drivers.host._money_routes import MoneyRoutes
from runtally.drivers.host._player import Player
from runtally.drivers.host._queue import Queue
from runtally.drivers.host._shelf import Shelf
from runtally.drivers.host._store import Store
from runtally.drivers.hosted._lock import locked
from runtally.drivers.hosted._wire import ROOT, read_token
from runtally.drivers.play._options import Options
from runtally.drivers.play._reclaim import reclaim
from runtally.journal import BadInput, Journal, RuntallyError
from runtally.projections._hosted._policy import Policy

_CHORE_EVERY_S = 0.1
_RETRY_S = 2
_log = logging.getLogger("runtally.host")


def serve(
    journal: Journal,
    address: tuple[str, int],
    policy: Policy,
    options: Options,
    workers: int,
    environ: Mapping[str, str],
    on_ready: Callable[[str, Policy], object],
) -> None:
    """Runs until a signal. `on_ready` is given the host's URL once it takes connections."""
    token = read_token(environ)
    # A second host would settle the first one's runs as interrupted.
    busy = BadInput(f"Another host is serving {journal.root}. Stop it first.", code="host_running")
    with locked(journal, "host/.serve.lock", 2, busy), Store(journal) as store:
        player = Player(store, options, environ)
        policy = replace(policy, unready=player.unready())
        reclaim(journal)
        with _listen(*address) as listener:
            app = Guard(_app(store, player, policy, workers), token)
            config = uvicorn.Config(
                app,
                log_level="warning",
                ws="none",
                server_header=False,
                timeout_graceful_shutdown=3,
            )
            name, port = listener.getsockname()[:2]
            on_ready(f"http://{f'[{name}]' if ':' in name else name}:{port}", policy)
            uvicorn.Server(config).run([listener])


def _listen(name: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in name else socket.AF_INET
    try:
        listener = socket.create_server((name, port), family=family)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port} of {name} ({error.strerror}). Give another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _app(store: Store, player: Player, policy: Policy, workers: int) -> ASGIApp:
    shelf = Shelf(store, policy.archive)
    queue = Queue(store, shelf, player, workers)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        chores = [asyncio.create_task(_repeat(tend)) for tend in (shelf.tend, queue.tend)]
        yield
        for chore in chores:
            chore.cancel()
        await queue.stop()

    routes = MoneyRoutes(store, shelf, policy).routes + JobRoutes(store, player).routes
    expected = (Refusal, HTTPException, ClientDisconnect, RuntallyError)
    return Starlette(
        routes=[Mount(ROOT, routes=routes)],
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(expected, _explain),
    )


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
