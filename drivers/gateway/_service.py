"""`runtally gateway`: one gateway that a team's services share, until it is told to stop."""

import asyncio
import re
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from runtally.drivers.gateway._app import Settings
from runtally.drivers.gateway._recorder import RunRecorder, booked_so_far
from runtally.drivers.gateway._routes import Route
from runtally.drivers.gateway._server import allow_many_connections, serving
from runtally.drivers.system import is_loopback, is_loopback_host, listen, this_runner, url_of
from runtally.journal import BadInput, Journal, Refused
from runtally.journal.events import Budget, RunStarted
from runtally.projections.caps import GATEWAY, Cap
from runtally.projections.costs import Rates

TOKEN_VARIABLE = "RUNTALLY_GATEWAY_TOKEN"
GRACE_S = 25  # Kubernetes kills a process 30 s after it asks it to stop.


def serve(
    journal: Journal,
    address: tuple[str, int],
    routes: Sequence[Route],
    settings: Settings,
    *,
    caps: Sequence[Cap],
    rates: Rates,
    environ: Mapping[str, str],
    on_ready: Callable[[str], object],
) -> None:
    """Runs until a signal. `on_ready` is given the gateway's URL once it takes connections."""
    token = _token(environ, address[0])
    for secret in (token, *(cap.webhook for cap in caps)):
        journal.add_secret(secret or "")
    allow_many_connections()
    settings = replace(settings, advises=True)  # It has no summary at its end, as `record` has.
    with ExitStack() as stack:
        listener = stack.enter_context(listen(*address))
        _check_no_loop(routes, listener)
        if caps:  # Two would each allow the whole of a cap.
            message = f"Another gateway holds budgets on {journal.root}. Stop it first."
            busy = BadInput(message, code="gateway_running")
            stack.enter_context(journal.lock(".gateway.lock", busy, wait_s=2))
        booked = booked_so_far(journal, GATEWAY, caps, rates)
        budgets = tuple(
            Budget(max_usd=c.max_usd, per=c.per, label=c.label) for c in caps if c.per != "run"
        )
        started = RunStarted(kind="capture", subject=GATEWAY, runner=this_runner(), budgets=budgets)

        async def until_stopped() -> None:
            stop = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            async with (
                RunRecorder(journal, started, booked, rates) as recorder,
                serving(listener, routes, recorder, settings, token, lambda: _grace(stop)),
            ):
                on_ready(url_of(listener))
                await stop.wait()
                stop.clear()

        asyncio.run(until_stopped())


async def _grace(stop: asyncio.Event) -> None:
    """A second signal cuts it short."""
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), GRACE_S)


def _token(environ: Mapping[str, str], bind: str) -> str | None:
    token = environ.get(TOKEN_VARIABLE, "").strip()
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise BadInput(
            f"{TOKEN_VARIABLE} must be 16 or more letters, digits, dots, dashes and underscores."
        )
    if not (token or is_loopback_host(bind)):
        raise Refused(
            f"Other machines can reach that address, so set {TOKEN_VARIABLE} to a long random "
            "token, such as `openssl rand -hex 32` gives.",
            code="requirement_missing",
        )
    return token or None


def _check_no_loop(routes: Sequence[Route], listener: socket.socket) -> None:
    name, port = listener.getsockname()[:2]
    for route in routes:
        here = route.host == name or (is_loopback(route.url) and name in ("0.0.0.0", "::"))
        if (here or route.host == "localhost") and urlsplit(route.url).port == port:
            raise BadInput(f"The upstream of {route.engine} is this gateway. Give the provider's.")
