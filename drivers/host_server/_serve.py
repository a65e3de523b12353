"""Starting the service: one process for a journal, on one port."""

import os
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from msgspec.structs import replace

from runtally.drivers.host_api import money_lock, read_token
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.system import listen, url_of
from runtally.journal import HOST, BadInput, Journal
from runtally.projections.wallet import EXPLORER, Policy


def serve(
    journal: Journal,
    address: tuple[str, int],
    policy: Policy,
    workers: int,
    on_ready: Callable[[str, list[str]], object],
    *,
    base_url: str | None = None,
    rates: Path | None = None,
) -> None:
    """Runs until a signal. `on_ready` is given the URL and any warnings, once it listens."""
    # Here, so that funding or reading a wallet loads no server and no browser code.
    import uvicorn

    from runtally.drivers.host_server._app import application
    from runtally.drivers.host_server._connection import Connection
    from runtally.drivers.host_server._runner import AdmissionRunner
    from runtally.drivers.play import Options, reclaim

    token = read_token(os.environ)
    cap = Decimal(policy.model_cents) / 100 if policy.model else None
    options = Options(model=policy.model, max_usd=cap, base_url=base_url, rates=rates)
    # A second host would settle the first one's runs as interrupted.
    busy = BadInput(f"Another host is serving {journal.root}. Stop it first.", code="host_running")
    with money_lock(journal, f"{HOST}/.serve.lock", busy, wait_s=2), LedgerStore(journal) as store:
        runner = AdmissionRunner(journal, options, policy)
        policy = replace(policy, unready=runner.unready())
        reclaim(journal)
        with listen(*address) as listener:
            app = application(store, runner, policy, workers, token)
            config = uvicorn.Config(
                app,
                log_level="warning",
                http=Connection,
                ws="none",
                server_header=False,
                timeout_graceful_shutdown=3,
            )
            refused = [f"runs with {n} will be refused. {why}" for n, why in policy.unready.items()]
            on_ready(url_of(listener), refused + runner.checked[EXPLORER].warnings)
            uvicorn.Server(config).run([listener])
