"""Starting the service: one process for a journal, on one port."""

import os
import socket
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from runtally.drivers.host_api import money_lock, read_token
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.system import extra
from runtally.journal import HOST, BadInput, Journal
from runtally.projections.wallet import Policy


def serve(
    journal: Journal,
    address: tuple[str, int],
    policy: Policy,
    workers: int,
    on_ready: Callable[[str, Policy], object],
    *,
    base_url: str | None = None,
    rates: Path | None = None,
) -> None:
    """Runs until a signal. `on_ready` is given the host's URL once it takes connections."""
    _, uvicorn = (extra(module, "host", "Serving") for module in ("starlette", "uvicorn"))
    # Here, so that funding or reading a wallet needs no extra and loads no browser code.
    from runtally.drivers.host_server._app import application
    from runtally.drivers.host_server._runner import AdmissionRunner
    from runtally.drivers.play import Options, reclaim

    token = read_token(os.environ)
    cap = Decimal(policy.model_cents) / 100 if policy.model else None
    options = Options(model=policy.model, max_usd=cap, base_url=base_url, rates=rates)
    # A second host would settle the first one's runs as interrupted.
    busy = BadInput(f"Another host is serving {journal.root}. Stop it first.", code="host_running")
    with money_lock(journal, f"{HOST}/.serve.lock", busy, wait_s=2), LedgerStore(journal) as store:
        runner = AdmissionRunner(store, options, os.environ)
        policy = replace(policy, unready=runner.unready())
        reclaim(journal)
        with _listen(*address) as listener:
            app = application(store, runner, policy, workers, token)
            config = uvicorn.Config(
                app,
                log_level="warning",
                ws="none",
                server_header=False,
                timeout_graceful_shutdown=3,
            )
            name, port = listener.getsockname()[:2]
            hostname = f"[{name}]" if ":" in name else name
            on_ready(f"http://{hostname}:{port}", policy)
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
