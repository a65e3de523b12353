"""Running a gateway inside an event loop, and stopping it with every dispatch ended."""

import asyncio
import resource
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from secrets import token_hex

import aiohttp
import httpx
import uvicorn

from runtally.drivers.gateway._app import Gateway, Settings
from runtally.drivers.gateway._relay import CONNECT_TIMEOUT_S, Recorder
from runtally.drivers.gateway._routes import Route
from runtally.drivers.system import listen, url_of

# Whoever sends on an idle connection must be the one to close it, or a request could be lost.
CALLER_IDLE_S, UPSTREAM_IDLE_S = 650, 4
_MOST_FILES = 65_536
_MAX_HEADER_BYTES = 64 << 10


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They belong to the program around it.


@asynccontextmanager
async def private_gateway(
    routes: Iterable[Route], recorder: Recorder, settings: Settings | None = None
) -> AsyncIterator[str]:
    """A gateway on loopback for one program. Gives its URL, which has a secret in its path.

    Leaving the block cuts any call still open, and waits until its end is recorded.
    """
    token = token_hex(16)
    with listen("127.0.0.1", 0) as listener:
        async with serving(listener, routes, recorder, settings or Settings(), token):
            yield f"{url_of(listener)}/{token}"


@asynccontextmanager
async def serving(
    listener: socket.socket,
    routes: Iterable[Route],
    recorder: Recorder,
    settings: Settings,
    token: str | None,
    grace: Callable[[], Coroutine[None, None, None]] | None = None,
) -> AsyncIterator[None]:
    """After the block, calls in flight have until `grace` returns to finish."""
    async with _session() as session:
        config = uvicorn.Config(
            Gateway(routes, recorder, settings, token, session),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # It takes a dropped connection and a WebSocket for faults.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=CALLER_IDLE_S,
        )
        server = _Server(config)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            if grace:
                waiting = asyncio.create_task(grace())
                await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
                waiting.cancel()
            while not running.done():  # To a relay, this is its caller hanging up.
                for connection in list(server.server_state.connections):
                    connection.transport.abort()
                await asyncio.wait([running], timeout=0.1)
            running.result()


def allow_many_connections() -> None:
    """Each open call takes two descriptors, and a shell often allows only 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < most:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _session() -> aiohttp.ClientSession:
    """It adds nothing to a request, and keeps nothing from one caller for the next."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=UPSTREAM_IDLE_S, ssl=httpx.create_ssl_context()
        ),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
        auto_decompress=False,
        max_field_size=_MAX_HEADER_BYTES,
    )
